"""Optional libraries, imported on demand."""

import importlib
from types import ModuleType

_REQUIREMENTS = {
    "tiff": "tifffile imagecodecs zarr",
    "parquet": "pyarrow",
    "plot": "matplotlib",
    "dask": '"dask[array,distributed]"',
    "sklearn": "scikit-learn",
    "medical": "SimpleITK",
    "video": "av",
}


def require(module_name: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional module, or say how to install it.

    Parameters
    ----------
    module_name : str
        What to import, such as ``"pyarrow.parquet"``.
    extra : {"tiff", "parquet", "plot", "dask", "sklearn", "medical", "video"}
        The extra that provides it.
    purpose : str
        What needs it, as the subject of a sentence: ``"writing Parquet"``.

    Raises
    ------
    ImportError
        If the module cannot be imported.
    """
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module_name}: "
            f"""install fastlbp's "{extra}" extra (pip install {_REQUIREMENTS[extra]})"""
        ) from error
