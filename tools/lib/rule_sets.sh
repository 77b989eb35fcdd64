# shellcheck shell=bash
# Supplies Bazel's standard rule sets from Debian, for machines that reach no Bazel registry.

# Debian's packages follow its suite, so their upstream version is checked, not pinned.
RULES_PYTHON_VERSION=0.22.1

install_rule_set_config() {
  local folder=$1 tree=$2/usr/share/bazel entry name
  grep -q "native.py_test" "$tree/rules/python/python/py_test.bzl" ||
    echo "warning: Debian's rules_python is no longer $RULES_PYTHON_VERSION, the tested version" >&2
  mkdir -p "$folder/registry/modules"
  {
    echo "common --noenable_workspace --lockfile_mode=off '--registry=file://${folder// /%20}/registry'"
    echo "common:workspace --noenable_bzlmod --enable_workspace"
    for entry in rules_{python,cc,java,license,proto} bazel_{skylib,features} platforms; do
      name=${entry#*_}
      [[ $entry == rules_* ]] && name=rules/$name || name=tools/$name
      echo "common '--override_module=$entry=$tree/$name'"
    done
    for entry in rules_{python,cc,pkg,license,proto}; do
      echo "common:workspace '--override_repository=$entry=$tree/rules/${entry#*_}'"
    done
    echo "common:workspace '--override_repository=bazel_skylib=$tree/tools/skylib'"
    # Bazel's own module names these, and nothing here loads them.
    for entry in protobuf zlib buildozer apple_support; do
      mkdir -p "$folder/$entry"
      echo "module(name = \"$entry\")" >"$folder/$entry/MODULE.bazel"
      echo "common '--override_module=$entry=$folder/$entry'"
    done
  } >"$folder/bazelrc"
  # Overriding a module that is not in the graph is an error, so these two are opted into.
  for name in pkg shell; do
    echo "common '--override_module=rules_$name=$tree/rules/$name'" >"$folder/rules_$name.bazelrc"
  done
  echo "common --config=workspace" >"$folder/workspace.bazelrc"
}

rule_set_tree() {
  debian_tree rule-sets bazel-{skylib,platforms,features} \
    bazel-rules-{python,pkg,cc,java,proto,license,shell}
}

# rule_set_flags WORKSPACE_ROOT: prints Bazel start-up flags, one a line.
rule_set_flags() {
  local root=$1 tree config name
  tree=$(rule_set_tree) || return
  config=$(provide rule-set-config install_rule_set_config "$tree" \
    "$(declare -f install_rule_set_config)") || return
  echo "--bazelrc=$config/bazelrc"
  if [[ ! -e $root/MODULE.bazel ]]; then
    echo "--bazelrc=$config/workspace.bazelrc"
    return
  fi
  for name in rules_pkg rules_shell; do
    if grep -qE "^[^#]*[\"']${name}[\"']" "$root/MODULE.bazel"; then
      echo "--bazelrc=$config/$name.bazelrc"
    fi
  done
}
