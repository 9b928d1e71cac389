"""Data sets in which each boxed object is an example: COCO, Pascal VOC and YOLO."""
