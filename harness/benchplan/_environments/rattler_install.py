"""Solves and installs conda packages with py-rattler, on a machine that has no conda program.

Usage: python rattler_install.py REQUEST

REQUEST is JSON with `libraries`, the folder of py-rattler, and the arguments of `create`.
"""

from __future__ import annotations

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any


def _condarc() -> dict[str, Any]:
    """Returns the user's conda settings, of which only mirrors and certificates are used."""
    import yaml

    names = ["/etc/conda/.condarc", "/etc/conda/condarc", "~/.config/conda/.condarc"]
    names += ["~/.conda/.condarc", "~/.condarc", "~/.mambarc", os.environ.get("CONDARC", "")]
    settings: dict[str, Any] = {}
    for name in filter(os.path.isfile, map(os.path.expanduser, names)):
        settings.update(yaml.safe_load(Path(name).read_bytes()) or {})
    for key in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            settings[key] = value
    return settings


def _location(channel: str, settings: dict[str, Any]) -> str:
    if "://" in channel:
        return channel
    if mirrors := (settings.get("mirrored_channels") or {}).get(channel):
        return str(mirrors[0])
    server = (settings.get("custom_channels") or {}).get(channel) or settings.get("channel_alias")
    return f"{server.rstrip('/')}/{channel}" if server else channel


async def create(
    prefix: str, channels: list[str], specs: list[str], downloads: str, cuda: str, cpu: str
) -> None:
    import rattler

    settings = _condarc()
    if os.path.isfile(certificates := str(settings.get("ssl_verify"))):
        os.environ["SSL_CERT_FILE"] = certificates
    for scheme, proxy in (settings.get("proxy_servers") or {}).items():
        os.environ.setdefault(f"{scheme}_proxy", proxy)
    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("rattler"))
    assumed = rattler.VirtualPackageOverrides(
        cuda=rattler.Override.string(cuda), archspec=rattler.Override.string(cpu)
    )
    # A spec written `channel::name` brings its channel along.
    parts = [spec.rpartition("::") for spec in specs]
    named = dict.fromkeys([*channels, *(channel for channel, _, _ in parts if channel)])
    located = (
        f"{_location(channel, settings)}::{rest}" if channel else rest for channel, _, rest in parts
    )
    records = await rattler.solve(
        [_location(channel, settings) for channel in named],
        [rattler.MatchSpec(spec, strict=False) for spec in located],  # As conda reads them.
        gateway=rattler.Gateway(Path(downloads, "indexes"), client=client),
        virtual_packages=rattler.VirtualPackage.detect(assumed),
        channel_priority=rattler.ChannelPriority.Flexible,
        add_pip_as_python_dependency=True,
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=Path(downloads, "packages"),
        execute_link_scripts=True,
        show_progress=False,
        client=client,
    )
    Path(prefix, "CACHEDIR.TAG").unlink(missing_ok=True)  # No conda program writes it.


def main() -> None:
    request = json.loads(sys.argv[1])
    sys.path.insert(0, request.pop("libraries"))
    try:
        asyncio.run(create(**request))
    except Exception as error:  # The library's errors have no common base.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # Its threads may crash while Python shuts down.


if __name__ == "__main__":
    main()
