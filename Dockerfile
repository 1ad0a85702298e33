# CUDA 12, so that the image runs on driver 535 or later. Both images must be of the same distribution and release.
ARG BUILD_IMAGE=nvidia/cuda:12.9.1-devel-ubuntu24.04
ARG BASE_IMAGE=ubuntu:24.04

FROM ${BUILD_IMAGE} AS build
WORKDIR /src/gpupulse
COPY debian/ debian/
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get build-dep -y --no-install-recommends ./
COPY . .
RUN dpkg-buildpackage -b -uc

FROM ${BASE_IMAGE}
COPY --from=build /src/gpupulse_*.deb /tmp/
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/gpupulse_*.deb \
    && rm -rf /tmp/gpupulse_*.deb /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /var/lib/gpupulse

# The NVIDIA runtime reads the first two, and adds the GPUs and the driver's libraries.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    STATE_DIRECTORY=/var/lib/gpupulse \
    CUDA_CACHE_PATH=/var/lib/gpupulse/cache
USER 65532:65532
VOLUME /var/lib/gpupulse
EXPOSE 9470
ENTRYPOINT ["gpupulse", "--config.file=/etc/gpupulse.conf"]
