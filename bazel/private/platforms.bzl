"""Decides which of a plan's platforms a command can reach, and routes their tests."""

DEFINE = "benchplan_platforms"
_HIDDEN = {"tags": ["manual"], "visibility": ["//visibility:private"]}
_UNKNOWN = "warning: --define={}: '{}' is no platform of the plan in //{}, so it enables no test; choose from {}"
_SKIPPED = "note: the tests of {} are skipped; to run them, pass --define={}=default,{}"

def requested_platforms(ctx):
    """Returns the words of `--define=benchplan_platforms`."""
    return [word.strip() for word in ctx.var.get(DEFINE, "default").split(",")]

def is_reachable(words, names, default, system):
    """Tells whether a platform's tests run.

    Args:
      words: The requested platforms: names, `default` and `all`.
      names: The platform's name, and its spelling in labels.
      default: Whether it runs unasked.
      system: Its variant's system.

    Returns:
      A bool.
    """
    accepted = names + ["all"] + (["default"] if default else [])
    return system == "Linux" and any([word in accepted for word in words])

def _spelling_impl(ctx):
    for word in requested_platforms(ctx):
        if word not in ctx.attr.choices + ctx.attr.names:
            # Not an error, since the word may be meant for another plan.
            print(_UNKNOWN.format(DEFINE, word, ctx.label.package, ", ".join(ctx.attr.choices)))  # buildifier: disable=print

_spelling = rule(implementation = _spelling_impl, attrs = {"choices": attr.string_list(), "names": attr.string_list()})

def _switch_impl(ctx):
    attrs = ctx.attr
    reachable = is_reachable(requested_platforms(ctx), attrs.names, attrs.default, attrs.system)
    if attrs.system == "Linux" and attrs.grouped and not reachable:
        print(_SKIPPED.format(attrs.names[0], DEFINE, attrs.names[-1]))  # buildifier: disable=print
    return [config_common.FeatureFlagInfo(value = "on" if reachable else "off")]

_switch = rule(
    implementation = _switch_impl,
    attrs = {
        "default": attr.bool(),
        "grouped": attr.bool(doc = "A `test_suite` has the name of one of its cases. Bazel skips that without a word."),
        "names": attr.string_list(),
        "spelling": attr.label(doc = "Shared, so that a misspelling is pointed out once, whichever test is asked for."),
        "system": attr.string(),
    },
)

def declare_platforms(name, plan, prefix):
    """Declares a switch for each platform.

    Args:
      name: The name of the `plan_tests`.
      plan: `PLAN`.
      prefix: The prefix of the `plan_tests`.

    Returns:
      Each platform's name to a struct: `switch` and `reachable` are labels, the rest are
      attributes of its tests.
    """
    choices = ["all", "default"] + [row["slug"] for row in plan.platforms.values()]
    _spelling(name = name + ".platforms", choices = choices, names = plan.platforms.keys(), **_HIDDEN)
    members = {test: None for tests in plan.groups.values() for test in tests}
    grouped = {test["platform"]: None for test in plan.tests if test["name"] in members}
    return {key: _declare_platform(name, key, row, prefix, key in grouped) for key, row in plan.platforms.items()}

def exec_properties(row, pool_property):
    """Returns a platform's properties, for the test action alone, so that builds stay off GPUs."""
    properties = ({pool_property: row["pool"]} if pool_property else {}) | row["exec_properties"]
    return {"test." + key: value for key, value in properties.items()}

def routing(row):
    """Returns the `exec_properties` of a platform's tests."""
    return select({
        Label(":pool_property_none"): exec_properties(row, None),
        Label(":pool_property_pool"): exec_properties(row, "pool"),
        "//conditions:default": exec_properties(row, "Pool"),
    })

def _declare_platform(name, platform, row, prefix, grouped):
    base = "{}.platform.{}".format(name, row["slug"])
    _switch(
        name = base + ".switch",
        names = [platform, row["slug"]],
        default = row["default"],
        grouped = grouped,
        spelling = name + ".platforms",
        system = row["system"],
        **_HIDDEN
    )
    native.config_setting(name = base, flag_values = {base + ".switch": "on"}, **_HIDDEN)

    # When a skipped test is asked for by name, all that Bazel prints is this constraint's label.
    remedy = "to run it, pass --define={}=default,{}".format(DEFINE, row["slug"])
    if row["system"] != "Linux":
        remedy = "{} is not for Linux, the only system that runs workloads".format(row["slug"])
    native.constraint_setting(name = base + ".setting", **_HIDDEN)
    native.constraint_value(name = prefix + remedy, constraint_setting = base + ".setting", **_HIDDEN)
    return struct(
        switch = ":" + base + ".switch",
        reachable = ":" + base,
        host_settings = row["host_settings"],
        target_compatible_with = select({":" + base: [], "//conditions:default": [":" + prefix + remedy]}),
        exec_properties = routing(row),
    )
