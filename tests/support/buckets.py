"""File systems for counting requests, and for the faults of real backends."""

import hashlib
import os
import uuid
from collections import Counter

from fsspec.registry import _registry
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem


class Bucket(AbstractFileSystem):
    """An object store in memory, which counts requests as a real one is billed for them."""

    cachable = False
    objects: dict[str, bytes]
    requests: Counter
    #: Prefixes that may not be listed.
    refused: set[str]

    @classmethod
    def serve(cls, scheme, monkeypatch):
        """Stand in for the scheme's real backend, for one test."""
        state = {"protocol": scheme, "objects": {}, "requests": Counter(), "refused": set()}
        kind = type(cls.__name__, (cls,), {**state, "top": uuid.uuid4().hex})
        monkeypatch.setitem(_registry, scheme, kind)
        kind.url = f"{scheme}://{kind.top}"
        return kind

    @classmethod
    def upload(cls, folder):
        for path in (path for path in folder.rglob("*") if path.is_file()):
            cls.objects[f"{cls.top}/{path.relative_to(folder)}"] = path.read_bytes()
        return cls.url

    def described(self, key):
        data = self.objects[key]
        tag = hashlib.md5(data).hexdigest()
        return {"name": key, "type": "file", "size": len(data), "etag": tag}

    def _listed(self, path, shorten):
        if path.removeprefix(self.top).strip("/") in self.refused:
            raise PermissionError("Access Denied")
        keys = {shorten(key) for key in self.objects if key.startswith(f"{path}/")}
        self.requests["list"] += len(keys) // 1000 + 1
        folder = {"type": "directory", "size": 0}
        return [self.described(k) if k in self.objects else {"name": k, **folder} for k in keys]

    def ls(self, path, detail=True, **options):
        depth = path.count("/") + 2
        if not (entries := self._listed(path, lambda key: "/".join(key.split("/")[:depth]))):
            raise FileNotFoundError(path)
        return entries

    def find(self, path, **options):
        if any(f"{self.top}/{prefix}".startswith(f"{path}/") for prefix in self.refused):
            raise PermissionError("Access Denied")
        return {entry["name"]: entry for entry in self._listed(path, lambda key: key)}

    def info(self, path, **options):
        self.requests["head"] += 1
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.described(path)

    def cat_file(self, path, start=None, end=None, **options):
        self.requests["get"] += 1
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.objects[path][start:end]


class Azure(Bucket):
    """adlfs up to 2026.4 passes on the service's etags, which are quoted only for one blob."""

    def info(self, path, **options):
        described = super().info(path)
        return described | {"etag": f'"{described["etag"]}"'}


class _HubFile(AbstractBufferedFile):
    def _fetch_range(self, start, end):
        data = self.fs.objects[self.path][start:end]
        self.fs.fetched.append(len(data))
        return data


class Hub(Bucket):
    """HfFileSystem answers from its last listing unless asked to refresh, then leaves out the hash
    unless asked to expand, and reads through a buffered file."""

    cat_file = AbstractFileSystem.cat_file
    fetched: list[int]
    remembered: dict

    def described(self, key):
        described = super().described(key)
        return {"blob_id": described.pop("etag"), **described}

    def ls(self, path, detail=True, refresh=False, **options):
        if refresh or path not in self.remembered:
            self.remembered[path] = super().ls(path)
        return self.remembered[path]

    def info(self, path, refresh=False, expand_info=False, **options):
        if not refresh:
            return next(e for e in self.ls(os.path.dirname(path)) if e["name"] == path)
        described = super().info(path)
        return described if expand_info else {k: described[k] for k in ("name", "size", "type")}

    def _open(self, path, mode="rb", **options):
        return _HubFile(self, path, mode, **options)
