# scripts/build-dist && buildah build -t localhost/ringtune:0.2.0 .
# scripts/build-images builds it for several architectures at once.
# Any base with glibc 2.28 or later will do. ringtune needs nothing else from it.
# On another base, add `--target without-verbs`, since the last stage adds Debian 12's libibverbs.
ARG BASE=debian:12-slim
# To build for another architecture with no emulator, give the ID of this machine's own Debian image.
ARG DEBIAN=debian:12-slim
FROM ${BASE} AS without-verbs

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

# The engine needs these for RDMA. They are only unpacked, so nothing of another architecture is run.
FROM ${DEBIAN} AS verbs
ARG ARCH=
WORKDIR /tmp
# In the image /lib is a link, which a copied folder must not replace.
RUN arch=${ARCH:-$(dpkg --print-architecture)} && dpkg --add-architecture "$arch" && apt-get update -qq && \
    for package in libibverbs1 ibverbs-providers libnl-3-200 libnl-route-3-200; do \
      apt-get download -qq "$package:$arch" && dpkg-deb -x "$package"_*.deb /verbs || exit; \
    done && \
    cp -a /verbs/lib /verbs/usr && rm -r /verbs/lib

FROM without-verbs
COPY --from=verbs /verbs /
