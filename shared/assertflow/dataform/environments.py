"""Which environment a compilation belongs to."""

from collections.abc import Iterable, Sequence

import msgspec
import yaml

from assertflow.config.settings import DEFAULT_BRANCH, DefaultBranch, Environment, Repository
from assertflow.dataform.api import Compilation, last_segment
from assertflow.dataform.mapping import suite_of, suite_prefix
from assertflow.model import Suite
from assertflow.model.checks import SUITE_PREFIX
from assertflow.model.versions import Datasets

APART = "@"  # no name of an environment or a repository holds it


def release_environment(release_id: str) -> Environment:
    return Environment(name=release_id, release_config=release_id)


def default_environment(branch: str) -> DefaultBranch:
    return DefaultBranch(_name_of(branch), git_commitish=branch)


def environment_of(repository: Repository, compilation: Compilation) -> Environment | None:
    """The environment that a compilation names, if it is one that we watch."""
    wanted = environment_for(repository, compilation)
    if wanted is None or (wanted.release_config and not repository.environments):
        return wanted
    config = compilation.code_compilation_config
    fitting = [
        each
        for each in repository.environments
        if _source(repository, each) == _source(repository, wanted)
        and each.default_schema in ("", config.default_schema)
        and each.vars.items() <= config.vars.items()
    ]
    return max(fitting, key=lambda each: len(each.vars) + bool(each.default_schema), default=None)


def environment_for(repository: Repository, compilation: Compilation) -> Environment | None:
    """The environment that would include a compilation. None can include a workspace's."""
    if compilation.release_config:
        return release_environment(last_segment(compilation.release_config))
    if not compilation.git_commitish:
        return None
    config = compilation.code_compilation_config
    database = "" if config.default_database == repository.project else config.default_database
    parts = (compilation.git_commitish, database, config.database_suffix, config.schema_suffix, config.table_prefix)
    return Environment(_name_of("-".join(filter(None, parts))), "", *parts)


def suite_apart(suite: Suite, own: Datasets, other: Datasets) -> Suite:
    """For an environment's runs that build other datasets. Filters and rules still know them by its name."""
    project, _, dataset = min(set(other.names) - set(own.names) or set(other.names), default="").rpartition(".")
    if any(name.endswith(f".{dataset}") for name in own.names) and f"{project}.{dataset}" not in own.names:
        dataset = project
    return Suite(f"{suite.code}{APART}{dataset}", f"{suite.name[:-1]}{APART}{dataset})", suite.environment)


def source_apart(repository: Repository, environment: Environment) -> str:
    """Changes with any environment of the same commitish, since that may take the runs that were kept apart."""
    alike = (each.source for each in repository.environments if each.git_commitish == environment.git_commitish)
    return " |".join(sorted(alike)) or environment.source


def watched_environment(repository: Repository, suite_code: str, source: str) -> Environment | None:
    """The environment whose runs a suite in the record takes, unless it has left the configuration."""
    own_code, is_apart, _ = suite_code.partition(APART)
    release, _, branch = source.partition(" ")
    unnamed = (
        [default_environment(branch) if release == DEFAULT_BRANCH else release_environment(release)] if release else []
    )
    for each in repository.environments or unnamed:
        if suite_of(repository, each.name).code == own_code and (
            not is_apart or source_apart(repository, each) == source
        ):
            return each
    return None


def is_watched(repositories: Sequence[Repository], suite_code: str, source: str) -> bool:
    """False for the suite of an environment that has left the configuration, which nothing keeps current."""
    if not repositories or not suite_code.startswith(SUITE_PREFIX):
        return True
    own = (each for each in repositories if suite_code.startswith(suite_prefix(each)))
    return any(watched_environment(repository, suite_code, source) for repository in own)


def yaml_to_separate(repository: Repository, environment: Environment, own: Datasets, other: Datasets) -> str:
    """The repository's entry, with the environment made two."""
    has_own_schema = own.default_schema != other.default_schema
    names = own.vars_in_names(other) or ([] if has_own_schema else own.changed_vars(other))

    def narrowed(datasets: Datasets, name: str) -> Environment:
        variables = environment.vars | {each: datasets.vars[each] for each in names if each in datasets.vars}
        schema = datasets.default_schema if has_own_schema else environment.default_schema
        return msgspec.structs.replace(environment, name=name, default_schema=schema, vars=variables)

    suffix = suite_apart(suite_of(repository, environment.name), own, other).code.partition(APART)[2]
    watched = [narrowed(own, each.name) if each == environment else each for each in repository.environments]
    return yaml_to_include(repository, watched, [narrowed(other, f"{environment.name}-{suffix}")])


def yaml_to_include(repository: Repository, watched: Iterable[Environment], missing: Iterable[Environment]) -> str:
    """The repository's entry with more environments. It lists those watched now, since a list replaces the default."""
    environments: dict[str, Environment] = {}
    for each in (*watched, *missing):
        while each.name in environments:
            each = msgspec.structs.replace(each, name=f"{each.name}-2")
        environments[each.name] = each
    entry = {"name": repository.name, "environments": msgspec.to_builtins(list(environments.values()))}
    return yaml.safe_dump({"dataform": {"repositories": [entry]}}, sort_keys=False, default_flow_style=None, width=200)


def _name_of(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else "-" for c in text).strip("-")[:100] or "branch"


def _source(repository: Repository, environment: Environment) -> tuple[str, ...]:
    database, *rest = environment.overrides
    return environment.release_config, environment.git_commitish, database or repository.project, *rest
