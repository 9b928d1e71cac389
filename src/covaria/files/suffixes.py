"""Which file names stand for images."""

RAW_SUFFIXES = frozenset(
    {".3fr", ".ari", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr"}
    | {".iiq", ".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".ori", ".pef", ".raf"}
    | {".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
"""Camera raw files, which hold a sensor's counts and no finished picture."""

IMAGE_SUFFIXES = RAW_SUFFIXES | (
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".gif", ".webp", ".tga"}
    | {".tif", ".tiff", ".btf", ".tf8", ".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".jxl"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".pfm", ".qoi"}
)
"""In lower case. Those that cannot be read are here so that they are reported, not overlooked."""
