"""Finding faces in a picture, and turning each face into an embedding.

`protocols` says what a detector and a descriptor must do, and `models` chooses a pair. `align` cuts the
crop that a descriptor reads. Each network has a module: `yunet` and `sface`, or `mtcnn` and `resnet`.
They get their files from `weights`, and run on `runtime`. The papers use `viola_jones` and `pixels`.
"""
