"""Models whose outputs are partly undefined, or whose file misstates their shapes."""

import numpy as np
from flatbuffers import flexbuffers
from model_builder import ModelBuilder

ANCHORS, SLOTS = 6, 4


def with_custom_options(builder, **options):
    builder.graph.operators[-1].customOptions = np.frombuffer(flexbuffers.Dumps(options), np.uint8)


def detection(per_box=1, scales_boxes=False, states_shapes=True, takes_best=False):
    """Few of its random scores pass the threshold, so the last slots stay unwritten."""
    builder, slots = ModelBuilder(), SLOTS * per_box
    codes, scores = builder.input((1, ANCHORS, 4)), builder.input((1, ANCHORS, 3))
    anchors = builder.constant([[at, at, 0.5, 0.5] for at in range(ANCHORS)])
    shapes = [(1, slots, 4), (1, slots), (1, slots), (1,)] if states_shapes else [()] * 4
    outputs = [builder.tensor(shape) for shape in shapes]
    builder.operator("TFLite_Detection_PostProcess", [codes, scores, anchors], outputs)
    with_custom_options(
        builder,
        max_detections=SLOTS,
        max_classes_per_detection=per_box,
        num_classes=2,
        nms_score_threshold=0.7,
        nms_iou_threshold=0.5,
        **{f"{axis}_scale": 10.0 for axis in "xywh"},
    )
    if scales_boxes:
        scaled = builder.tensor((1, slots, 4))
        outputs[0] = builder.operator("MUL", [outputs[0], builder.constant([96.0])], scaled)
    if takes_best:
        inputs = [outputs[2], builder.constant([1], "int32")]
        outputs.append(builder.operator("REDUCE_MAX", inputs, builder.tensor((1,)), keepDims=False))
    return builder.build(outputs)


def growing_batch():
    """LiteRT's output has a batch of 4, and the file's has 1."""
    builder = ModelBuilder()
    source = builder.input((1, 4, 4, 1), open_axes=[0])
    blocks, pads = builder.constant([2, 2], "int32"), builder.constant([[0, 0]] * 2, "int32")
    result = builder.tensor((1, 2, 2, 1), open_axes=[0])
    return builder.build([builder.operator("SPACE_TO_BATCH_ND", [source, blocks, pads], result)])
