"""Decides which of a plan's platforms a command can reach, and routes their tests."""

DEFINE = "benchplan_platforms"
_UNKNOWN = "warning: --define={}: '{}' is no platform of the plan in //{}; check its spelling"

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

def _switch_impl(ctx):
    attrs = ctx.attr
    for word in requested_platforms(ctx) if attrs.known else []:
        if word not in attrs.known + ["all", "default"]:
            # Not an error, since the word may be meant for another plan.
            print(_UNKNOWN.format(DEFINE, word, ctx.label.package))  # buildifier: disable=print
    reachable = is_reachable(requested_platforms(ctx), attrs.names, attrs.default, attrs.system)
    return [config_common.FeatureFlagInfo(value = "on" if reachable else "off")]

_switch = rule(
    implementation = _switch_impl,
    attrs = {
        "default": attr.bool(),
        "known": attr.string_list(doc = "All names of the plan, on the one switch that checks them."),
        "names": attr.string_list(),
        "system": attr.string(),
    },
)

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

def declare_platform(name, platform, rows, prefix):
    """Declares a platform's switch.

    Args:
      name: The name of the `plan_tests`.
      platform: The platform's name.
      rows: `PLAN.platforms`.
      prefix: The prefix of the `plan_tests`.

    Returns:
      A struct: `switch` and `reachable` are labels, the rest are attributes of its tests.
    """
    row = rows[platform]
    known = rows.keys() + [other["slug"] for other in rows.values()]
    base = "{}.platform.{}".format(name, row["slug"])
    hidden = {"tags": ["manual"], "visibility": ["//visibility:private"]}
    _switch(
        name = base + ".switch",
        names = [platform, row["slug"]],
        default = row["default"],
        known = known if platform == known[0] else [],
        system = row["system"],
        **hidden
    )
    native.config_setting(name = base, flag_values = {base + ".switch": "on"}, **hidden)

    # When a skipped test is asked for by name, all that Bazel prints is this constraint's label.
    remedy = "to run it, pass --define={}=default,{}".format(DEFINE, row["slug"])
    if row["system"] != "Linux":
        remedy = "{} is not for Linux, the only system that runs workloads".format(row["slug"])
    native.constraint_setting(name = base + ".setting", **hidden)
    native.constraint_value(name = prefix + remedy, constraint_setting = base + ".setting", **hidden)
    return struct(
        switch = ":" + base + ".switch",
        reachable = ":" + base,
        host_settings = row["host_settings"],
        target_compatible_with = select({":" + base: [], "//conditions:default": [":" + prefix + remedy]}),
        exec_properties = routing(row),
    )
