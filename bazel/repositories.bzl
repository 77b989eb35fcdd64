"""What the module extension offers, for WORKSPACE files. docs/commands.md describes it."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//bazel/private:harness_repository.bzl", "harness_repositories")
load("//bazel/private:plan_repository.bzl", "plan_repository")
load("//bazel/private:wheels_repository.bzl", "wheels_repository")

def benchplan_dependencies(python = None):
    """Declares the runner, and rules_python unless the workspace has its own.

    Args:
      python: The label of the interpreter to make the runner from, such as
        `@python_3_12_host//:python`. Default: the first on PATH that suits.
    """
    maybe(
        http_archive,
        name = "rules_python",
        sha256 = "f609f341d6e9090b981b3f45324d05a819fd7a5a56434f849c761971ce2c47da",
        strip_prefix = "rules_python-1.7.0",
        url = "https://github.com/bazel-contrib/rules_python/releases/download/1.7.0/rules_python-1.7.0.tar.gz",
    )
    harness_repositories(python = python)

def benchplan_plan(name, file):
    """Makes the repository `@NAME`. Follow it with `plan_environments()` from its `environments.bzl`.

    Args:
      name: The repository's name.
      file: The plan.
    """
    plan_repository(name = name, plan_name = name, file = file)

def benchplan_wheels(name, requirements, pip_args = []):
    """Makes the repository `@NAME`, whose `//:wheels` are published wheels pinned by hash.

    Args:
      name: The repository's name.
      requirements: `NAME==VERSION` to the wheel's SHA-256.
      pip_args: For `pip download`, such as `--python-version=3.7`.
    """
    wheels_repository(name = name, requirements = requirements, pip_args = pip_args)
