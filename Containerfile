# scripts/build-dist && buildah build -t localhost/ringtune:0.2.0 .
# scripts/build-images builds it for several architectures at once.
# Any base with glibc 2.28 or later will do. ringtune needs nothing else from it.
ARG BASE=debian:12-slim
FROM ${BASE}

LABEL org.opencontainers.image.title=ringtune \
      org.opencontainers.image.licenses=Apache-2.0

ARG DIST=target/dist
COPY ${DIST}/ringtune ${DIST}/ringtune-job /usr/local/bin/
COPY ${DIST}/libnccl-tuner-ringtune.so /usr/local/lib/libnccl-tuner-ringtune.so
COPY LICENSE /usr/share/doc/ringtune/LICENSE

# GKE mounts the GPU driver there, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/ringtune"]
