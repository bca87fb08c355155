"""The classifier that users see: images go in, and a model over their features answers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlbp._extract.runner import Runner, gathered
from fastlbp._extract.training import fit_descriptor
from fastlbp._io.output.archive import Streamed
from fastlbp._io.output.class_maps import write_class_map
from fastlbp._io.output.overwriting import refuse_overwriting
from fastlbp._models.answers import UNKNOWN, Answerer
from fastlbp._models.files import load_model, save_model
from fastlbp._models.labels import Label, Labels, as_labels
from fastlbp._models.methods import Method, checked_features, is_blank, model_for
from fastlbp._models.model import Matrix, Model, Recipe
from fastlbp._models.parallel import ProcessLock
from fastlbp._models.scores import accuracy
from fastlbp._models.segmentation import Indices, Segmentation, default_step
from fastlbp._models.training_images import check_labels_fit, rows_to_copy, training_set_of
from fastlbp._models.training_set import TrainingSet, named_groups
from fastlbp._models.training_windows import is_label_image, training_windows
from fastlbp._search.metrics import Metric, terms_of
from fastlbp._validation.aliases import Image, Images, Masks, Path, Size
from fastlbp._validation.arguments import check_bool, check_int, check_out, check_threads
from fastlbp._validation.batches import as_images, check_one_each, check_ordered, repeatable
from fastlbp.descriptors import LBPV, Descriptor, parse_descriptor
from fastlbp.descriptors.text import DEFAULT


class NotFittedError(ValueError, AttributeError):
    """A classifier was used before `fit`. It is both kinds of error, as scikit-learn's is."""


class _Learnt(NamedTuple):
    """All that a classifier has learnt. It is replaced whole, so no thread and no fork sees half a change."""

    descriptor: Descriptor  # fitted
    training: TrainingSet
    # These are joined to it when it is next used, so that many small additions stay cheap.
    added: tuple[TrainingSet, ...] = ()
    model: Model | None = None


class TextureClassifier:
    """Tells textures apart, from a few labelled images or from many.

    Threads may share one, also while some of them add images.

    Parameters
    ----------
    descriptor : Descriptor or str
        If it has cut points or kept rows to learn, and is not yet fitted, `fit` fits it.
    metric : str
        As for `distances`. It finds the neighbours, and measures how far an image is from its class.
    k : int
        For ``"nearest"``: the majority of the k nearest wins, and the nearest breaks a tie.
    method : {"auto", "learned", "nearest"}
        ``"learned"`` fits a metric and a regression to the training images. ``"nearest"`` is plain nearest
        neighbours. ``"auto"`` is the first if the descriptor has a multiscale part and `metric` and `k` are left
        alone, and otherwise the second.
    augment : bool
        For ``"learned"``: also learn from blurred, noisy, speckled, shrunk and turned copies of the images.
    threads : int, optional
        For every method that is not given its own.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise, ramps = rng.random((4, 32, 32)), rng.random((4, 32, 32)).cumsum(axis=2)
    >>> model = TextureClassifier().fit([*noise[:3], *ramps[:3]], ["noise"] * 3 + ["ramp"] * 3)
    >>> model.predict([ramps[3], noise[3]]).tolist()
    ['ramp', 'noise']
    """

    def __init__(
        self,
        descriptor: Descriptor | str = DEFAULT,
        metric: Metric = "auto",
        k: int = 1,
        *,
        method: Method = "auto",
        augment: bool = True,
        threads: int | None = None,
    ) -> None:
        self.descriptor, self.metric, self.k = parse_descriptor(descriptor), metric, check_int("k", k, 1)
        self.method, self.augment = method, check_bool("augment", augment)
        self.threads = check_threads(threads)
        terms_of(metric, self.descriptor)
        model_for(method, self._recipe(self.descriptor))
        self._learnt: _Learnt | None = None
        self._lock = ProcessLock()

    def __repr__(self) -> str:
        options = [f"metric={self.metric!r}", f"k={self.k}"]
        options += [f"method={self.method!r}"] * (self.method != "auto")
        options += ["augment=False"] * (not self.augment)
        return f"TextureClassifier({str(self.descriptor)!r}, {', '.join(options)})"

    def _threads(self, threads: int | None) -> int | None:
        return self.threads if threads is None else check_threads(threads)

    def _recipe(self, descriptor: Descriptor) -> Recipe:
        return Recipe(descriptor, self.metric, check_int("k", self.k, 1))

    def _state(self) -> _Learnt:
        with self._lock:
            if self._learnt is None:
                raise NotFittedError("this TextureClassifier is not fitted; call fit first")
            if self._learnt.added:
                self._learnt = _Learnt(
                    self._learnt.descriptor, self._learnt.training.extended(self._learnt.added)
                )
            return self._learnt

    def _model(self, threads: int | None) -> Model:
        """Fitted again if images have been added, or if the method, the metric or k has been changed."""
        with self._lock:
            descriptor, training, _, model = self._state()
            recipe = self._recipe(descriptor)
            kind = model_for(self.method, recipe)
            if model is None or type(model) is not kind or model.recipe != recipe:
                model = kind.fit(recipe, training, self._threads(threads))
                self._learnt = _Learnt(descriptor, training, (), model)
            return model

    def _learn(
        self, descriptor: Descriptor, training: TrainingSet, threads: int | None, progress: bool
    ) -> Self:
        recipe = self._recipe(descriptor)
        model = model_for(self.method, recipe).fit(recipe, training, self._threads(threads), progress)
        with self._lock:
            self._learnt = _Learnt(descriptor, training, (), model)
        return self

    # What it has learnt

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted. Those that `partial_fit` adds come after, so that a class keeps its index."""
        return self._state().training.classes.copy()

    @property
    def descriptor_(self) -> Descriptor:
        """The fitted descriptor."""
        return (self._learnt or self._state()).descriptor

    @property
    def method_(self) -> str:
        """``"learned"`` or ``"nearest"``: what ``"auto"`` has come to."""
        return model_for(self.method, self._recipe(self.descriptor_)).method

    @property
    def labels_(self) -> NDArray[Any]:
        """The label of each training image, or training window."""
        return self._state().training.labels

    @property
    def features_(self) -> NDArray[np.float32]:
        """The features of each training image, or training window."""
        features = self._state().training.features.view()
        features.flags.writeable = False
        return features

    # Learning

    def _fitted_descriptor(
        self, images: Any, masks: Masks, threads: int | None
    ) -> tuple[Descriptor, Any, Any]:
        """And the images and masks, kept if this had to go over them."""
        descriptor = parse_descriptor(self.descriptor)
        images = as_images(images, descriptor.needs)
        if not descriptor.is_fitted:
            images, masks = repeatable(images), repeatable(masks)
            descriptor = fit_descriptor(descriptor, images, masks=masks, threads=self._threads(threads))
        return descriptor, images, masks

    def _measured(
        self, descriptor: Descriptor, images: Any, labels: Labels, masks: Masks, names: Sequence[str] | None,
        groups: Labels | None, progress: bool, threads: int | None,
    ) -> TrainingSet:  # fmt: skip
        labels, runner = as_labels(labels), Runner(descriptor, self._threads(threads))
        given = _described_rows(names, groups, labels)
        wants_copies = self.augment and model_for(self.method, self._recipe(descriptor)).uses_copies
        copied = rows_to_copy(labels) if wants_copies else None
        training, _ = training_set_of(runner, images, labels, masks, copied=copied, progress=progress)
        return replace(training, **given)

    def fit(
        self,
        images: Images,
        labels: Labels,
        *,
        masks: Masks = None,
        names: Sequence[str] | None = None,
        groups: Labels | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Learn from labelled images, forgetting any earlier ones.

        Parameters
        ----------
        images, masks, progress, threads
            As for `extract`. If the descriptor has to be fitted, a generator's images are kept for the
            second pass.
        labels : sequence
            Strings, bytes, numbers, booleans or tuples of those.
        names : sequence of str, optional
            What `kneighbors` calls each image. By default, its path if it is a file.
        groups : sequence, optional
            For each image, the part, patient or scene that it shows. Images of one group are more alike than a
            new image will be, so confidence and rejection are then calibrated between groups.
        """
        descriptor, images, masks = self._fitted_descriptor(images, masks, threads)
        training = self._measured(descriptor, images, labels, masks, names, groups, progress, threads)
        return self._learn(descriptor, training, threads, progress)

    def partial_fit(
        self,
        images: Images,
        labels: Labels,
        *,
        masks: Masks = None,
        names: Sequence[str] | None = None,
        groups: Labels | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Add images, of known classes or new ones. The arguments are those of `fit`.

        The descriptor stays as the first images fitted it. A learned model is fitted again when it is next used.
        """
        with self._lock:
            if self._learnt is None:
                return self.fit(
                    images, labels, masks=masks, names=names, groups=groups, progress=progress, threads=threads
                )  # fmt: skip
        descriptor = self.descriptor_
        more = self._measured(
            descriptor, as_images(images, descriptor.needs), labels, masks, names, groups, progress, threads
        )
        with self._lock:
            if self._learnt.descriptor != descriptor:
                raise ValueError("another thread fitted this classifier anew while images were being added")
            self._learnt = self._learnt._replace(added=(*self._learnt.added, more))
        return self

    def fit_features(
        self,
        features: ArrayLike,
        labels: Labels,
        *,
        names: Sequence[str] | None = None,
        groups: Labels | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """`fit` from features that the classifier's descriptor has already given, such as a feature file's.

        Without the images there are no altered copies, so a learned model is less sturdy than after `fit`.

        Parameters
        ----------
        features : array_like of shape (N, descriptor.size)
        labels, names, groups, progress, threads
            As for `fit`.
        """
        descriptor, labels = Runner(self.descriptor).descriptor, as_labels(labels)
        vectors = np.array(checked_features(features, descriptor))
        check_labels_fit(vectors, labels)
        may_be_zeros = all(isinstance(leaf, LBPV) for leaf in descriptor.leaves)  # as for a flat image
        if len(blank := np.flatnonzero(is_blank(vectors, may_be_zeros))):
            raise ValueError(
                f"row {blank[0]} of features is NaN or zeros, so it describes no pixel; leave it out"
            )
        training = TrainingSet.of(vectors, labels, **_described_rows(names, groups, labels))
        return self._learn(descriptor, training, threads, progress)

    def fit_windows(
        self,
        images: Images | Image,
        labels: Iterable[Label | Image] | Image,
        size: Size = 32,
        *,
        step: Size | None = None,
        masks: Masks = None,
        groups: Labels | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Learn from the windows of images, for `segment`. Anything learnt earlier is forgotten.

        Parameters
        ----------
        images, masks, groups, progress, threads
            As for `fit`.
        labels : sequence
            For each image, either its class or a label image of its shape (an array, a Pillow image or the path
            of an image file). There, 0 means no label and each other number is a class, so a few strokes in each
            region will do. One image and its label image need not be put in lists.
        size : int or (int, int)
            Of the windows. Larger ones are classified more surely, and smaller ones follow outlines more closely.
        step : int or (int, int), optional
            From one window to the next; a quarter of `size` by default. Of more than 10,000 windows, an even
            sample is learnt.
        """
        check_ordered("labels", labels)
        given: Any = labels
        pictures: Any = images
        shape = getattr(given, "shape", (0, 0))
        # One label image, and no column of labels.
        if is_label_image(given) and len(shape) == 2 and shape[1] != 1:
            pictures, given = pictures if isinstance(pictures, list | tuple) else [pictures], [given]
        each = list(given) if len(getattr(given, "shape", ())) != 2 else as_labels(given).tolist()
        descriptor, pictures, masks = self._fitted_descriptor(pictures, masks, threads)
        runner = Runner(descriptor, self._threads(threads))
        step = default_step(size) if step is None else step
        group_of = _described_rows(None, groups, each).get("groups", np.zeros(len(each), np.int64))
        training = training_windows(runner, pictures, each, masks, group_of, size, step, progress)
        return self._learn(descriptor, training, threads, progress)

    def forget(self, label: Label) -> Self:
        """Drop a class and its training images. The other classes keep their order in `classes_`."""
        with self._lock:
            descriptor, training, _, _ = self._state()
            classes = training.classes.tolist()
            if label not in classes:
                raise ValueError(f"label must be one of the classes, got {label!r}")
            if len(classes) == 1:
                raise ValueError(
                    f"{label!r} is the only class, so nothing would be left; call fit to start again"
                )
            self._learnt = _Learnt(descriptor, training.only(training.members != classes.index(label)))
        return self

    # Classifying

    def _queries(
        self, model: Model, images: Images, masks: Masks, threads: int | None, progress: bool = False,
        refuse_empty: bool = True,
    ) -> Iterator[Matrix]:  # fmt: skip
        """The features of the images, in blocks. One that counts no pixel has a row of NaN, unless it is refused."""
        descriptor = model.recipe.descriptor
        images, runner = as_images(images, descriptor.needs), Runner(descriptor, self._threads(threads))
        for block in gathered(
            runner.images(images, masks, progress=progress, refuse_empty=refuse_empty), descriptor.size
        ):
            features, counts = block.unwrap()
            features[counts == 0] = np.nan
            yield features

    def predict(
        self,
        images: Images,
        *,
        masks: Masks = None,
        reject: float | None = None,
        max_distance: float | None = None,
        unknown: Label = UNKNOWN,
        progress: bool = False,
        threads: int | None = None,
    ) -> NDArray[Any]:
        """The label of each image.

        Parameters
        ----------
        images, masks, progress, threads
            As for `extract`.
        reject : float, optional
            Answer `unknown` for an image that lies too far from the class that won. The limits are set so that
            about this share, such as 0.05, of the images of known classes is rejected too.
        max_distance : float, optional
            Answer `unknown` for an image whose first distance in `kneighbors` is above this.
        unknown : optional
            The answer for a rejected image. With either kind of rejection it is also the answer for an image
            whose mask leaves no pixel, which is otherwise an error.

        Returns
        -------
        ndarray of shape (N,)
        """
        answer = Answerer(self._model(threads), reject, max_distance, unknown, self._threads(threads))
        blocks = self._queries(
            answer.model, images, masks, threads, progress, refuse_empty=not answer.may_reject
        )
        return np.concatenate([answer(features).labels for features in blocks])

    def predict_features(
        self,
        features: ArrayLike,
        *,
        reject: float | None = None,
        max_distance: float | None = None,
        unknown: Label = UNKNOWN,
        return_confidence: bool = False,
        threads: int | None = None,
    ) -> Any:
        """`predict` for features that `descriptor_` has already given.

        A row of NaN or zeros describes no pixel, and is treated as an empty mask is. With `return_confidence`,
        the result is the labels and the probability of the class that won, which is NaN for such a row.
        """
        answer = Answerer(self._model(threads), reject, max_distance, unknown, self._threads(threads))
        vectors = checked_features(features, answer.model.recipe.descriptor)
        prediction = answer(vectors, is_blank(vectors, answer.model.knows_zeros), return_confidence)
        return tuple(prediction) if return_confidence else prediction.labels

    def predict_proba(
        self, images: Images, *, masks: Masks = None, progress: bool = False, threads: int | None = None
    ) -> NDArray[np.float64]:
        """The probability of each class, calibrated on training images that the model was made to leave out.

        It supposes that each image belongs to one of the classes. Use ``predict(reject=)`` to find those that do not.

        Parameters
        ----------
        images, masks, progress, threads
            As for `extract`.

        Returns
        -------
        ndarray of shape (N, classes)
            In the order of `classes_`. Each row sums to 1, and its largest is the class that `predict` gives.
        """
        model, threads = self._model(threads), self._threads(threads)
        blocks = self._queries(model, images, masks, threads, progress)
        return np.concatenate([model.probabilities(model.scores(some, threads), threads) for some in blocks])

    def kneighbors(
        self,
        images: Images,
        k: int | None = None,
        *,
        masks: Masks = None,
        return_names: bool = False,
        threads: int | None = None,
    ) -> tuple[NDArray[Any], ...]:
        """The nearest training images to each image, by the classifier's metric. Altered copies are never among them.

        Parameters
        ----------
        k : int, optional
            By default, the classifier's own.
        images, masks, threads
            As for `extract`.

        Returns
        -------
        distances, indices : ndarray of shape (N, k)
            Nearest first. The indices count training images in the order given.
        names : ndarray of shape (N, k)
            With `return_names`: their files or names, or None for those that have neither.
        """
        model, k = self._model(threads), self.k if k is None else k
        found = [
            model.neighbours(some, k, self._threads(threads))
            for some in self._queries(model, images, masks, threads)
        ]
        distances, indices = map(np.concatenate, zip(*found, strict=True))
        if return_names:
            return distances, indices, np.array(model.training.names, object)[indices]
        return distances, indices

    def score(
        self, images: Images, labels: Labels, *, masks: Masks = None, threads: int | None = None
    ) -> float:
        """The share of images whose label `predict` gets right."""
        labels = as_labels(labels)
        if sorted([labels.dtype.kind, self.classes_.dtype.kind]) in [["U", kind] for kind in "biuf"]:
            raise TypeError(
                f"labels are {labels.dtype} and the classes are {self.classes_.dtype}, so none could match"
            )
        check_one_each(images, "labels", None)
        return accuracy(labels, self.predict(images, masks=masks, threads=threads))

    # Segmenting

    def segment(
        self,
        image: Image,
        size: Size | None = None,
        step: Size | None = None,
        mask: Image | None = None,
        *,
        reject: float | None = None,
        smooth: bool | None = None,
        per_window: bool = False,
        out: Indices | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> Indices:
        """Give each pixel a class, from the windows around it.

        Parameters
        ----------
        image : array_like, Pillow image or path
            A large one is read piece by piece, and the pieces that the mask leaves empty are not read.
        size : int or (int, int), optional
            Of the windows. By default it is that of the windows or images that the model learnt from, or 64 if
            those were images of more than 128 pixels a side.
        step : int or (int, int), optional
            From one window to the next. By default it is a quarter of `size` if `smooth`, and otherwise `size`.
        mask : array_like or path, optional
            Of the image's shape, or of its proportions at a coarser scale.
        reject : float, optional
            As for `predict`. The windows must be about as large as what the model learnt from. A descriptor
            that pads images, as the default does, needs a model from `fit_windows`.
        smooth : bool, optional
            Smooth the scores of overlapping windows and interpolate them, which gives smooth outlines. Otherwise
            each pixel has the class of the window whose centre is nearest. By default it is true for a learned
            model and for one from `fit_windows`.
        per_window : bool
            Give one class for each window of `window_boxes`, instead of one for each pixel.
        out : ndarray, optional
            For example a memory map.
        progress, threads
            As for `extract`.

        Returns
        -------
        ndarray of shape (H, W)
            Indices into `classes_`, as int16 (int32 above 32,767 classes). It is -1 for a pixel that is outside
            the mask or missing, and for one whose nearest window is rejected or counts less than a quarter of
            its pixels.
        """
        job = Segmentation(
            self._model(threads), image, size, step, mask, reject, smooth, self._threads(threads), progress
        )
        dtype, shape, strips = _class_map(job, per_window)
        classes, top = check_out(out, shape, dtype, image, mask), 0
        for strip in strips:
            classes[top : (top := top + len(strip))] = strip
        return classes

    def segment_proba(
        self,
        image: Image,
        size: Size | None = None,
        step: Size | None = None,
        mask: Image | None = None,
        *,
        smooth: bool | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> NDArray[np.float32]:
        """The probability of each class in each window of `window_boxes`. The arguments are those of `segment`.

        Returns
        -------
        ndarray of shape (rows, columns, classes)
            NaN for a window that counts less than a quarter of its pixels.
        """
        model, threads = self._model(threads), self._threads(threads)
        return Segmentation(model, image, size, step, mask, None, smooth, threads, progress).probabilities()

    def segment_to_file(
        self,
        image: Image,
        path: Path,
        size: Size | None = None,
        step: Size | None = None,
        mask: Image | None = None,
        *,
        reject: float | None = None,
        smooth: bool | None = None,
        per_window: bool = False,
        progress: bool = False,
        threads: int | None = None,
    ) -> None:
        """Write the result of `segment`, atomically. The other arguments are the same.

        Parameters
        ----------
        path : path-like
            A .npy file is streamed, so the image may be larger than memory. A .png file has the class indices as
            its palette indices, and 255 for no class.
        """
        refuse_overwriting(path, image, mask)
        model, threads = self._model(threads), self._threads(threads)
        job = Segmentation(model, image, size, step, mask, reject, smooth, threads, progress)
        write_class_map(path, _class_map(job, per_window), len(model.training.classes))

    # Files

    def save(self, path: Path) -> None:
        """Write all that it has learnt, atomically, as a versioned .npz of arrays and JSON."""
        model = self._model(None)
        refuse_overwriting(path, list({name for name in model.training.names if name}))
        save_model(path, model, self.augment, self.threads)

    @classmethod
    def load(cls, path: Path, *, threads: int | None = None) -> Self:
        """Read what `save` wrote. Nothing is unpickled, and a damaged or newer file is a ValueError."""
        model, augment = load_model(path)
        method: Any = "auto" if model_for("auto", model.recipe) is type(model) else model.method
        classifier = cls(*model.recipe, method=method, augment=augment, threads=threads)
        classifier._learnt = _Learnt(model.recipe.descriptor, model.training, (), model)
        return classifier


def _class_map(job: Segmentation, per_window: bool) -> Streamed:
    if per_window:
        return Streamed(job.dtype, job.windows.shape, job.window_strips())
    return Streamed(job.dtype, job.shape, job.pixel_strips())


def _described_rows(names: Sequence[str] | None, groups: Labels | None, labels: Sized) -> dict[str, Any]:
    """The fields of a training set that the user has given. They are checked before any image is read."""
    check_ordered("names", names)
    given: dict[str, Any] = {} if names is None else {"names": list(map(str, names))}
    if groups is not None:
        given["groups"] = named_groups(as_labels(groups, "groups"))
    for name, entries in given.items():
        if len(entries) != len(labels):
            raise ValueError(
                f"{name} must have one entry for each of the {len(labels)} labels, got {len(entries)}"
            )
    return given
