"""Declares the runner under Bzlmod. Apart from the public extension, which runs the runner."""

load(":harness_repository.bzl", "harness_repositories")

def _harness_impl(mctx):
    harness_repositories(hub = str(Label("@pythons_hub//:versions.bzl")))
    return mctx.extension_metadata(reproducible = True)

harness = module_extension(implementation = _harness_impl)
