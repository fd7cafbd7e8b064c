FROM python:3.11-slim AS build
RUN python -m venv /opt/licensestream
COPY . /src
RUN /opt/licensestream/bin/pip install --no-cache-dir /src

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home licensestream
COPY --from=build /opt/licensestream /opt/licensestream
ENV PATH=/opt/licensestream/bin:$PATH
# A number, since Kubernetes cannot tell from a name that it is not root.
USER 10001
WORKDIR /home/licensestream
EXPOSE 8470
ENTRYPOINT ["licensestream"]
CMD ["--help"]
