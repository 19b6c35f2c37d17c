# The server's image, for deploy/chart. Give NODE_IMAGE and MAMBA_IMAGE to use a mirror, or to pin a digest.
ARG NODE_IMAGE=node:24-slim
ARG MAMBA_IMAGE=mambaorg/micromamba:2

# The check on pull requests renders with these. They are the builds that the tests use.
FROM ${MAMBA_IMAGE} AS renderers
RUN micromamba install --yes --name base --override-channels --channel conda-forge kubernetes-helm=3.19.0 kustomize=5.8.1

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
# The last part keeps a strict umask in the checkout from hiding files from the server's user.
RUN node scripts/build.js && chmod -R a+rX dist deploy

FROM ${NODE_IMAGE}
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/*
COPY --from=renderers /opt/conda/bin/helm /opt/conda/bin/kustomize /usr/local/bin/
WORKDIR /app
COPY --from=build /app/dist dist
COPY --from=build /app/deploy deploy
RUN ln -s /app/dist/unstick.js /usr/local/bin/unstick
ENV HOST=0.0.0.0
EXPOSE 3000
# By number, or Kubernetes cannot tell that it is not root.
USER 1000:1000
ENTRYPOINT ["unstick"]
CMD ["serve"]
