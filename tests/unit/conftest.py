from tests.support.cards import install_cards  # noqa: F401
from tests.support.plans import bench, private_leases  # noqa: F401
