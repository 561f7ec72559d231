"""Container image references."""

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


def repository(image: str) -> str:
    """Return the full repository without tag or digest: `nginx:1` gives `docker.io/library/nginx`."""
    parts = image.partition("@")[0].split("/")
    parts[-1] = parts[-1].partition(":")[0]
    registry = "docker.io"
    if len(parts) > 1 and ("." in parts[0] or ":" in parts[0] or parts[0] == "localhost"):
        registry = parts.pop(0).lower()
    if registry in _DOCKER_HUB:
        registry = "docker.io"
        if len(parts) == 1:
            parts.insert(0, "library")
    return "/".join([registry, *parts])


def overridden_image(entry: str) -> str:
    """Return which image a Kustomize override, `[name=]repository[:tag]`, replaces."""
    return repository(entry.partition("=")[0])
