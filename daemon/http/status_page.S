/* Embeds the status page as one string. */
    .section .rodata
    .global status_page
    .type status_page, %object
status_page:
    .incbin "daemon/http/status.html"
    .ascii "<style>\n"
    .incbin "daemon/http/status.css"
    .ascii "</style>\n<script type=\"module\">\n"
    .incbin "daemon/http/status.js"
    .asciz "</script>\n"
    .size status_page, . - status_page

    .section .note.GNU-stack, "", %progbits
