"""The tests that examine the machine on which a platform's tests run.

They are declared in the plan's repository, so that no pattern or query of the user's meets them.
"""

load("@rules_python//python:defs.bzl", "py_test")
load(":harness_target.bzl", "TOOLS", "harness_attributes")
load(":platforms.bzl", "routing")

# buildifier: disable=unnamed-macro
def doctor_tests(platforms, needs):
    """Declares one for each platform. Their results are never cached.

    Args:
      platforms: `PLAN.platforms`.
      needs: Each platform's name, to the file that says what the plan asks of it.
    """
    for key, file in needs.items():
        row = platforms[key]
        py_test(
            name = "all.platform" if row["slug"] == "all" else row["slug"],
            size = "small",
            timeout = "moderate",
            exec_properties = routing(row),
            tags = ["external"],
            **harness_attributes("doctor.test", {"CASE": file}, code = TOOLS)
        )
