AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -DSYSCONFDIR='"$(sysconfdir)"' $(CUDA_CPPFLAGS) $(LIBRARIES_CFLAGS)
# Callbacks have parameters that they do not need, and tables leave trailing fields at zero.
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wconversion -Wshadow -Wno-unused-parameter \
	-Wno-missing-field-initializers
AM_CCASFLAGS = -Wa,-I$(top_srcdir)
ARFLAGS = cr
LDADD = libgpupulse.a $(LIBRARIES_LIBS) -lm

bin_PROGRAMS = gpupulse
gpupulse_SOURCES = daemon/main.c

noinst_LIBRARIES = libgpupulse.a
libgpupulse_a_SOURCES = \
	daemon/commands/check.c \
	daemon/commands/commands.h \
	daemon/commands/local.c daemon/commands/local.h \
	daemon/commands/remote.c \
	daemon/commands/serve.c \
	daemon/commands/sweep.c \
	daemon/config/config.c daemon/config/config.h \
	daemon/config/config_file.c daemon/config/config_file.h \
	daemon/config/options.c daemon/config/options.h \
	daemon/config/values.c daemon/config/values.h \
	daemon/config/web_config.c daemon/config/web_config.h \
	daemon/control/actions.c daemon/control/actions.h \
	daemon/control/client.c daemon/control/client.h \
	daemon/control/control.c daemon/control/control.h \
	daemon/control/message.c daemon/control/message.h \
	daemon/http/clients.c daemon/http/clients.h \
	daemon/http/http.c daemon/http/http.h \
	daemon/http/listeners.c daemon/http/listeners.h \
	daemon/http/pages.c daemon/http/pages.h \
	daemon/http/passwords.c daemon/http/passwords.h \
	daemon/http/status_page.S \
	daemon/http/tls.c daemon/http/tls.h \
	daemon/render/facts.c daemon/render/facts.h \
	daemon/render/journal.c daemon/render/journal.h \
	daemon/render/json.c \
	daemon/render/prometheus.c \
	daemon/render/reference.c daemon/render/reference.h \
	daemon/render/render.h \
	daemon/render/report.c \
	daemon/render/sweep.h \
	daemon/render/sweep_data.c \
	daemon/render/sweep_text.c \
	daemon/rounds/child.c daemon/rounds/child.h \
	daemon/rounds/round.c daemon/rounds/round.h \
	daemon/rounds/schedule.c daemon/rounds/schedule.h \
	daemon/store/holds.c daemon/store/holds.h \
	daemon/store/node.c daemon/store/node.h \
	daemon/store/readings.c daemon/store/readings.h \
	daemon/store/result.c daemon/store/result.h \
	daemon/store/state.c daemon/store/state.h \
	daemon/store/update.c daemon/store/update.h \
	daemon/support/file.c daemon/support/file.h \
	daemon/support/json.c daemon/support/json.h \
	daemon/support/log.c daemon/support/log.h \
	daemon/support/loop.c daemon/support/loop.h \
	daemon/support/process.c daemon/support/process.h \
	daemon/support/text.c daemon/support/text.h \
	daemon/verdict/findings.c daemon/verdict/findings.h \
	daemon/verdict/observation.c daemon/verdict/observation.h \
	daemon/verdict/verdict.c daemon/verdict/verdict.h \
	probes/base.h \
	probes/blocks.c probes/blocks.h \
	probes/busy_loop.c \
	probes/clock.c \
	probes/compute.c probes/compute.h \
	probes/copy.c \
	probes/cuda_api.c probes/cuda_api.h \
	probes/device.c probes/device.h \
	probes/discovery.c probes/discovery.h \
	probes/fault.c probes/fault.h \
	probes/fma.c \
	probes/gate.c probes/gate.h \
	probes/harness.c probes/harness.h \
	probes/host_vector_add.c \
	probes/integer.c \
	probes/latency.c \
	probes/launch.c \
	probes/library.c probes/library.h \
	probes/light.c \
	probes/locality.c probes/locality.h \
	probes/nvml_api.c probes/nvml_api.h \
	probes/pattern.c probes/pattern.h \
	probes/probe.c probes/probe.h \
	probes/protocol.c probes/protocol.h \
	probes/statistics.c probes/statistics.h \
	probes/telemetry.c \
	probes/tensor.c \
	probes/vector_add.c \
	probes/worker.c probes/worker.h \
	kernels/fatbin.S

kernel_sources = \
	kernels/busy_loop.cu \
	kernels/clock.cu \
	kernels/fma.cu \
	kernels/integer.cu \
	kernels/latency.cu \
	kernels/launch.cu \
	kernels/pattern.cu \
	kernels/tensor.cu \
	kernels/vector_add.cu
kernel_headers = \
	kernels/busy_loop.h \
	kernels/clock.h \
	kernels/fma.h \
	kernels/integer.h \
	kernels/latency.h \
	kernels/pattern.h \
	kernels/shared.h \
	kernels/tensor.h \
	kernels/vector_add.h \
	kernels/report.cuh
page_sources = daemon/http/status.css daemon/http/status.html daemon/http/status.js

# One module loads faster than many, so the kernels are compiled as one unit.
kernels/kernels.fatbin: $(kernel_sources) $(kernel_headers) Makefile
	$(AM_V_GEN)$(MKDIR_P) kernels && $(NVCC) -fatbin --threads 0 -Wno-deprecated-gpu-targets $(GENCODE) $(NVCCFLAGS) \
		-I$(top_srcdir) $(addprefix -include ,$(kernel_sources)) -x cu /dev/null -o $@

kernels/fatbin.$(OBJEXT): kernels/kernels.fatbin
daemon/http/status_page.$(OBJEXT): $(page_sources)

EXTRA_DIST = $(kernel_sources) $(kernel_headers) $(page_sources)
CLEANFILES = kernels/kernels.fatbin

check_PROGRAMS =
TESTS =

include etc/install.am
include tests/tests.am
include tests/unit/unit.am
