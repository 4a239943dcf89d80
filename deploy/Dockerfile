# An image of the bundle. From the repository's root:
#
#   ./dev bundle --folder-only
#   docker build -f deploy/Dockerfile -t gemmd build/bundle/gemmd
#   docker run --gpus all -p 127.0.0.1:50051:50051 -p 127.0.0.1:9464:9464 gemmd --insecure
#
# The base needs only glibc 2.28 or later. NVIDIA's container runtime brings the driver.
ARG BASE=docker.io/library/debian:12-slim
FROM ${BASE}

COPY lib /opt/gemmd/lib
COPY bin/gemmd bin/gemmctl /opt/gemmd/bin/
ENV PATH=/opt/gemmd/bin:/usr/bin:/bin NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
EXPOSE 50051 9464

# A container's port can be reached from outside it, so the server starts only if --insecure is added.
ENTRYPOINT ["gemmd", "--listen=0.0.0.0:50051", "--metrics-listen=0.0.0.0:9464"]
