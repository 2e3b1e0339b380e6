# From the repository's root: docker build -f deploy/Dockerfile -t picnicd .
# With --build-arg FILES=prebuilt, it takes what `make image-files` built on this host.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG FILES=build

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p picnicd -p picnic-cli \
    && deploy/assemble-image target/release /image

FROM scratch AS prebuilt
COPY target/image /image

# It names a stage, not an image.
# hadolint ignore=DL3006
FROM ${FILES} AS files

FROM scratch
COPY --from=files /image/root /
COPY --from=files --chown=65532:65532 /image/data /var/lib
USER 65532:65532
ENV PATH=/usr/bin \
    PICNICD_DATA_DIR=/var/lib/picnicd \
    PICNICD_LISTEN=0.0.0.0:50051 \
    PICNICD_METRICS_LISTEN=0.0.0.0:9464
EXPOSE 50051 9464
ENTRYPOINT ["/usr/bin/picnicd"]
CMD ["serve"]
