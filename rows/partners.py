"""The other models of an image that can be at work while an NPU model chats."""

from releasecheck.api import Model, Server, workloads


def partners_of(model: Model, server: Server) -> list[Model]:
    """The smallest chat model on the GPU, and the smallest other NPU model of each workload."""
    # A request for a model that is not on the disk would download it.
    others = [each for each in server.models if each.downloaded and not each.alias_of]
    others = [each for each in others if each.id != model.own_name and workloads.can_test(each)]
    smallest: dict[tuple[str, bool], Model] = {}
    for each in sorted(others, key=lambda each: (_is_unplaced(each), each.size_gb or float("inf"), each.id)):
        if _shares_the_npu(each, model) or (each.chat and (_is_on_the_gpu(each) or _is_unplaced(each))):
            smallest.setdefault((each.workload, each.on_npu), each)
    # Those that can stay loaded beside the model come first, as they cost no second load.
    return sorted(smallest.values(), key=lambda each: (each.chat, each.on_npu))


def place_of(partner: Model) -> str:
    if partner.on_npu:
        return "NPU"
    return "GPU or CPU" if _is_unplaced(partner) else "GPU"


def _shares_the_npu(other: Model, model: Model) -> bool:
    if other.is_misnamed:
        return False
    # A chat reply is held to the known gaps of the model under test, which another backend does not share.
    return other.on_npu and (not other.chat or other.backend == model.backend)


def _is_unplaced(model: Model) -> bool:
    """Some servers tell a model's device only once it is loaded. It may well be the GPU."""
    return bool(model.recipe) and not (model.on_npu or model.meant_for or model.device)


def _is_on_the_gpu(model: Model) -> bool:
    return not model.on_npu and (model.meant_for or model.device) == "gpu"
