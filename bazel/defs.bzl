"""The rules and macros for BUILD files. docs/commands.md describes them."""

load("//bazel/private:package.bzl", _wheel_package = "wheel_package")
load("//bazel/private:plan_tests.bzl", _plan_tests = "plan_tests")
load("//bazel/private:wheel.bzl", _wheel = "wheel")

plan_tests = _plan_tests
wheel = _wheel
wheel_package = _wheel_package
