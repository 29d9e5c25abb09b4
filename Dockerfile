# One image for every role: `wakeline run ROLE`.
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/wakeline \
    && /opt/wakeline/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[server]'

FROM python:3.12-slim
COPY --from=build /opt/wakeline /opt/wakeline
RUN useradd --uid 10001 --create-home --home-dir /var/lib/wakeline wakeline
USER 10001
ENV PATH=/opt/wakeline/bin:$PATH WAKELINE_HOME=/var/lib/wakeline WAKELINE_READY_FILE=/tmp/ready
HEALTHCHECK --interval=5s --start-period=2m CMD ["test", "-e", "/tmp/ready"]
ENTRYPOINT ["wakeline"]
CMD ["--help"]
