"""The commands that run the service, or work on its data folder."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from separatrix.cli.common import CommandError

commands = typer.Typer()

DataDir = Annotated[Path | None, typer.Option(help="The data folder.  [default: ./data]")]


@commands.command()
def serve(
    model: Annotated[
        Path | None,
        typer.Option(
            help="Serve this model file alone: only predictions, and nothing is stored.",
            readable=False,
        ),
    ] = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    workers: Annotated[int | None, typer.Option(help="Serving processes.  [default: 1]")] = None,
    data_dir: DataDir = None,
    jobs: Annotated[
        bool | None, typer.Option(help="Run training jobs too.  [default: jobs]")
    ] = None,
) -> None:
    """Run the service."""
    from separatrix.app.server import serve as server

    if model and (data_dir or jobs):
        raise CommandError("--model stores and trains nothing, so it takes no --data-dir or --jobs")
    server.serve(
        model=model, host=host, port=port, workers=workers, data_dir=data_dir, run_jobs=jobs
    )


@commands.command()
def key(data_dir: DataDir = None) -> None:
    """Print the admin key."""
    from separatrix.app.keys import stored_key
    from separatrix.app.settings import load_settings

    settings = load_settings(data_dir=data_dir)
    found = settings.admin_key.get_secret_value() if settings.admin_key else stored_key(settings)
    if not found:
        raise CommandError(f"no key is set, and {settings.data_dir} holds none; try --data-dir")
    print(found)


@commands.command()
def worker(data_dir: DataDir = None) -> None:
    """Run training jobs, and serve nothing."""
    from separatrix.app.server.worker import work
    from separatrix.app.settings import load_settings

    work(load_settings(data_dir=data_dir))


@commands.command()
def backup(destination: Path, data_dir: DataDir = None) -> None:
    """Copy everything stored into a new data folder, even while the service runs."""
    from separatrix.app.keys import KEY_FILE, stored_key
    from separatrix.app.settings import load_settings
    from separatrix.app.store.copying import copy_store

    settings = load_settings(data_dir=data_dir)
    count = copy_store(settings, settings.embedded(destination))
    if stored_key(settings):
        shutil.copy(settings.data_dir / KEY_FILE, destination)
    print(f"Copied {count} versions to {destination}")


@commands.command()
def copy(data_dir: DataDir = None) -> None:
    """Copy a data folder into SEPARATRIX_DATABASE_URL and SEPARATRIX_STORAGE_URL."""
    from separatrix.app.settings import load_settings
    from separatrix.app.store.copying import copy_store

    settings = load_settings(data_dir=data_dir)
    if not settings.database_url:
        raise CommandError("set SEPARATRIX_DATABASE_URL to the database to copy into")
    count = copy_store(settings.embedded(settings.data_dir), settings)
    print(f"Copied {count} versions into the shared stores")


@commands.command()
def upgrade_pickle(old: Path, new: Path) -> None:
    """Rewrite a pickle or joblib file of an earlier release. It runs the file's code."""
    from separatrix.model import pickles

    sys.path.append(str(Path.cwd()))  # A pipeline may hold classes of the user's own project.
    pickles.upgrade_pickle(old, new)
    print(f"Wrote {new}")
