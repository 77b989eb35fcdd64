"""The one PyTorch that all tests share: the environment of examples/kernels, from the cache."""

import subprocess

from benchplan._environments.build import archived
from benchplan._environments.lock import recipe_for
from benchplan._environments.store import acquire
from benchplan._plan.loader import load_plan
from tests.support.bazel import ROOT

EXAMPLE = ROOT / "examples/kernels"
_LOOPBACK = """
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int socket, const struct sockaddr *address, socklen_t size) {
  struct sockaddr_in *four = (void *)address;
  struct sockaddr_in6 *six = (void *)address;
  if (address->sa_family == AF_INET && !four->sin_addr.s_addr)
    four->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (address->sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr))
    six->sin6_addr = (struct in6_addr){.s6_addr = {[10] = 255, 255, 127, 0, 0, 1}};
  return syscall(SYS_bind, socket, address, size);
}
"""


def pytorch_python(scratch):
    """Returns a Python with only PyTorch and NumPy. Install nothing into it."""
    environment = load_plan(EXAMPLE / "ci/plan.yml", EXAMPLE).cases[0].environment
    recipe = recipe_for(environment, EXAMPLE)
    return acquire(archived(recipe, environment.file, scratch), scratch) / "bin/python"


def on_loopback(folder):
    """Returns a library for LD_PRELOAD. Without it, torchrun's store listens on every interface."""
    library = folder / "loopback.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=_LOOPBACK.encode(), check=True)
    return str(library)
