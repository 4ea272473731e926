# One image for every service. From the checkout: docker build -f deploy/Dockerfile -t d3cas .

FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv && uv venv /opt/d3cas
ENV VIRTUAL_ENV=/opt/d3cas UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
# The dependencies come first, so that a change to the code does not fetch them again.
COPY pyproject.toml requirements.lock ./
RUN uv pip install --constraints requirements.lock --requirements pyproject.toml --extra registry
COPY README.md ./
COPY d3cas d3cas
COPY services services
RUN uv pip install --no-deps .
COPY deploy/sitecustomize.py /opt/d3cas/lib/python3.13/site-packages/

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home d3cas
COPY --from=build /opt/d3cas /opt/d3cas
# The folder is the user's own, so that a container on another family of processor can add to it.
ENV PATH=/opt/d3cas/bin:$PATH NUMBA_CACHE_DIR=/home/d3cas/kernels PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/d3cas
RUN python -m d3cas.warm_up
EXPOSE 8000
CMD ["d3cas", "--help"]
