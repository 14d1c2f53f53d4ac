"""Every key that SQLMesh or Vulcan defines, by what it does here. docs/reference/compatibility.md lists them too."""

from msgspec import Struct

AUDIT_KEYS = ("assertions", "audits")


class Keys(Struct, frozen=True):
    """Each field is a list of words."""

    place: str
    honoured: str
    inert: str = ""  # they change no row and no audit
    refused: str = ""  # by run and plan; they change no audit, so test goes on

    @property
    def known(self) -> list[str]:
        return f"{self.honoured} {self.inert} {self.refused}".split()


_STORAGE = "table_format storage_format physical_properties virtual_properties optimize_query formatting owner"
_STATEMENTS = "pre_statements post_statements on_virtual_update session_properties"
_CONNECTION = "concurrent_tasks register_comments pre_ping pretty_sql schema_differ_overrides catalog_type_overrides"
_INCREMENTAL = "batch_concurrency on_destructive_change on_additive_change"
_RESTATEMENT = "lookback forward_only disable_restatement auto_restatement_cron dialect"

CONFIG = Keys(
    "config",
    honoured="""gateways gateway default_gateway default_connection model_defaults variables ignore_patterns
        time_column_format model_naming""",
    inert="""project default_test_connection default_scheduler notification_targets users username env_vars snapshot_ttl
        environment_ttl pinned_environments environment_suffix_target physical_schema_mapping physical_schema_override
        physical_table_naming_convention virtual_environment_mode gateway_managed_virtual_layer
        infer_python_dependencies log_limit cache_dir disable_anonymized_analytics cicd_bot run plan format ui
        migration linter janitor name display_name tenant domain description version tags terms metadata transpiler""",
    refused="before_all after_all default_target_environment environment_catalog_mapping loader loader_kwargs dbt",
)
MODEL_NAMING = Keys("model_naming", honoured="infer_names")
GATEWAY = Keys(
    "gateway",
    honoured="connection variables model_defaults",
    inert="state_connection state_schema test_connection scheduler",
)
CONNECTIONS = {
    "duckdb": Keys(
        "DuckDB connection",
        honoured="type database catalogs connector_config",
        inert=f"{_CONNECTION} extensions secrets filesystems token",
    ),
    "bigquery": Keys(
        "BigQuery connection",
        honoured="type project location",
        inert=f"""{_CONNECTION} method keyfile keyfile_json token refresh_token client_id client_secret token_uri scopes
            impersonated_service_account execution_project quota_project priority reservation job_retries
            job_creation_timeout_seconds job_execution_timeout_seconds job_retry_deadline_seconds""",
        refused="maximum_bytes_billed",
    ),
}
CONNECTOR_CONFIG = Keys(
    "connector_config",
    honoured="",
    inert="memory_limit max_memory threads temp_directory max_temp_directory_size preserve_insertion_order",
)
MODEL_DEFAULTS = Keys(
    "model_defaults",
    honoured="assertions audits dialect kind enabled gateway cron cron_tz interval_unit start allow_partials",
    inert=f"{_STORAGE} {_INCREMENTAL}",
    refused=_STATEMENTS,
)
MODEL = Keys(
    "MODEL",
    honoured=f"{MODEL_DEFAULTS.honoured} end name blueprints columns depends_on tags",
    inert=f"""{_STORAGE} table_properties partitioned_by clustered_by retention physical_version
        physical_schema_override project stamp description column_descriptions grain grains references ignored_rules
        grants_target_layer virtual_environment_mode dbt_node_info column_tags column_terms terms profiles""",
    refused=f"{_STATEMENTS} signals grants",
)
# The first honoured key of a kind is required.
KINDS = {
    "full": Keys("FULL", ""),
    "view": Keys("VIEW", "", refused="materialized"),
    "external": Keys("EXTERNAL", ""),
    "seed": Keys("SEED", "path", inert="batch_size", refused="csv_settings"),
    "incremental_by_time_range": Keys(
        "INCREMENTAL_BY_TIME_RANGE",
        honoured="time_column batch_size",
        inert=f"{_INCREMENTAL} partition_by_time_column",
        refused=f"{_RESTATEMENT} auto_restatement_intervals",
    ),
    "incremental_by_unique_key": Keys(
        "INCREMENTAL_BY_UNIQUE_KEY",
        honoured="unique_key batch_size",
        inert=_INCREMENTAL,
        refused=f"{_RESTATEMENT} when_matched merge_filter",
    ),
}
AUDIT = Keys("AUDIT", "name dialect blocking skip defaults standalone description", inert="formatting dbt_node_info")
STANDALONE_AUDIT = Keys(
    "AUDIT",
    honoured=f"{AUDIT.honoured} tags",
    inert=f"{AUDIT.inert} depends_on cron cron_tz interval_unit start end owner project stamp",
)
