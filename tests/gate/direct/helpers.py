"""What the tests of registries and of copies share."""


def npm_lock(version="1.0.0", registry=None, name="@acme/grid"):
    resolved = {"resolved": f"{registry}{name}/-/grid-{version}.tgz"} if registry else {}
    packages = {"": {"dependencies": {name: version}}, f"node_modules/{name}": {"version": version, **resolved}}
    return {"package-lock.json": {"lockfileVersion": 3, "packages": packages}}


def only(report):
    (package,) = report["packages"]
    return package


def asked(server):
    return [path for path in server.paths() if "grid" in path]
