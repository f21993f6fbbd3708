"""What the training process does. It writes files and returns; its parent publishes them."""

from dataclasses import dataclass
from pathlib import Path

from app.errors import InvalidInputError
from app.processes import tell_parent
from app.training.plan import JobSpec, params_of
from models.artifact import write_artifact
from models.card import Card
from models.errors import ModelError
from models.pipeline import Recipe
from models.samples import Feature, Samples
from models.training import train


@dataclass(frozen=True)
class Trained:
    card: Card
    file: Path


def run_job(spec: JobSpec, folder: Path) -> list[Trained]:
    from sklearn.datasets import load_iris

    iris = load_iris()
    names = [name.removesuffix(" (cm)").replace(" ", "_") for name in iris.feature_names]
    features = [Feature(name=name, type="number") for name in names]
    samples = Samples(features, iris.target_names.tolist(), iris.data, iris.target)
    results = []
    for index, plan in enumerate(spec.plans):
        request = plan.request
        recipe = Recipe(params_of(plan.algorithm, request), request.scaling)
        try:
            artifact = train(
                samples,
                recipe,
                seed=request.seed,
                test_size=request.test_size,
                report=lambda phase, fraction: tell_parent((phase, fraction)),
            )
        except ModelError as error:
            raise InvalidInputError(str(error)) from None
        path = folder / f"{index}.zip"
        with path.open("wb") as file:
            write_artifact(artifact, file)
        results.append(Trained(artifact.card, path))
    return results
