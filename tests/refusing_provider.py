"""A cloud that starts no node. Ray's autoscaler imports it by name."""

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class RefusingProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *_):
        raise PermissionError("not authorized to perform iam:PassRole")
