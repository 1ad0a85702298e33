/* Embeds the compiled kernels. The pages stay on disk in the serving process, which never reads them. */
    .section .rodata
    .balign 64
    .global kernels_fatbin
    .type kernels_fatbin, %object
kernels_fatbin:
    .incbin "kernels/kernels.fatbin"
    .size kernels_fatbin, . - kernels_fatbin

    .section .note.GNU-stack, "", %progbits
