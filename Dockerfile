# hardwon serve, for a store in PostgreSQL. This project's tests do not build it: see docs/postgresql.md.
FROM python:3.11-slim AS build
ARG EXTRAS=serve,postgres
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/hardwon \
    && /opt/hardwon/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home hardwon
COPY --from=build /opt/hardwon /opt/hardwon
ENV PATH=/opt/hardwon/bin:$PATH
USER 10001
WORKDIR /home/hardwon
EXPOSE 8765
# /health is 200 while the database is down as well, since restarting a server would not bring that back.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8765/health', timeout=4)"]
ENTRYPOINT ["hardwon"]
# It refuses to start on this address without HARDWON_TOKEN or HARDWON_TOKEN_FILE.
CMD ["serve", "--host", "0.0.0.0"]
