# Google is mocked; the archives are really built. tests/infra reads the state of these runs too.

mock_provider "google" {}

override_data {
  target = data.google_project.host
  values = { number = "123456789012" }
}

override_data {
  target = data.google_project.dataform
  values = { number = "483920174655" }
}

override_resource {
  target = google_service_account.runtime
  values = { email = "runtime@example.com", member = "serviceAccount:runtime@example.com" }
}

override_resource {
  target = google_service_account.builder
  values = { id = "projects/acme-platform/serviceAccounts/builder@example.com", member = "serviceAccount:builder@example.com" }
}

override_resource {
  target = google_service_account.invoker
  values = {
    name   = "projects/acme-platform/serviceAccounts/invoker@acme-platform.iam.gserviceaccount.com"
    email  = "invoker@example.com"
    member = "serviceAccount:invoker@example.com"
  }
}

override_resource {
  target = google_logging_project_sink.dataform
  values = { writer_identity = "serviceAccount:sink@example.com" }
}

variables {
  project_id   = "acme-platform"
  region       = "europe-west1"
  repositories = [{ name = "projects/acme-analytics/locations/us/repositories/ecommerce-demo" }]
  blindata     = { tenant = "6f1c2a52-0000-4000-8000-000000000000", user = "dataform-connector" }
}

run "defaults" {
  assert {
    condition = (
      google_workload_identity_service_agent.pubsub[0].parent == "projects/123456789012/locations/global/serviceProducers/pubsub.googleapis.com" &&
      google_workload_identity_service_agent.logging["acme-analytics"].parent == "projects/483920174655/locations/global/serviceProducers/logging.googleapis.com" &&
      keys(google_project_service.agents) == ["acme-analytics", "acme-platform"]
    )
    error_message = "Pub/Sub's agent is made in the host project, and Logging's in the Dataform project."
  }

  assert {
    condition     = keys(google_secret_manager_secret_iam_member.runtime) == ["BLINDATA_API_KEY"]
    error_message = "A grant keeps its address: under a new one, an upgrade would make it and revoke it at once."
  }

  assert {
    condition = alltrue([
      for function, sink in { for key, sink in google_logging_project_sink.dataform : basename(key) => sink } :
      sink.project == "acme-analytics" && sink.unique_writer_identity &&
      sink.destination == "pubsub.googleapis.com/${google_pubsub_topic.function[function].id}" &&
      google_pubsub_topic_iam_member.sink["acme-analytics/${function}"].topic == "assertflow-${function}"
    ]) && length(google_logging_project_sink.dataform) == 2
    error_message = "The Dataform project has one sink for each function's topic, and may publish to it."
  }

  assert {
    condition = alltrue([
      for function in ["ingest", "reconcile"] :
      google_pubsub_topic.function[function].name == "assertflow-${function}" &&
      google_pubsub_subscription.push[function].name == "assertflow-${function}" &&
      google_pubsub_subscription.push[function].topic == google_pubsub_topic.function[function].id
    ]) && google_pubsub_topic.dead_letter.name == "assertflow-dead-letter" && google_pubsub_subscription.dead_letter.name == "assertflow-dead-letter"
    error_message = "Topics and subscriptions have the names that redrive and replay --remote use."
  }

  assert {
    condition = alltrue([
      for function, subscription in google_pubsub_subscription.push :
      subscription.push_config[0].push_endpoint == google_cloudfunctions2_function.connector[function].service_config[0].uri &&
      subscription.push_config[0].oidc_token[0].audience == subscription.push_config[0].push_endpoint &&
      subscription.push_config[0].oidc_token[0].service_account_email == "invoker@example.com" &&
      length(subscription.push_config[0].no_wrapper) == 0
    ])
    error_message = "Each subscription pushes wrapped messages to its function, with the invoker's token."
  }

  assert {
    condition = alltrue([
      for function, subscription in google_pubsub_subscription.push :
      subscription.ack_deadline_seconds > google_cloudfunctions2_function.connector[function].service_config[0].timeout_seconds &&
      subscription.ack_deadline_seconds <= 600
    ])
    error_message = "Pub/Sub waits for longer than a function can run."
  }

  assert {
    condition = alltrue([
      for subscription in google_pubsub_subscription.push :
      subscription.retry_policy[0].minimum_backoff == "10s" && subscription.retry_policy[0].maximum_backoff == "600s" &&
      subscription.dead_letter_policy[0].dead_letter_topic == google_pubsub_topic.dead_letter.id
    ]) && google_pubsub_subscription.push["ingest"].dead_letter_policy[0].max_delivery_attempts == 100
    error_message = "A failed event backs off, is tried many times, and ends in the dead-letter topic."
  }

  assert {
    condition = alltrue([
      for subscription in concat(values(google_pubsub_subscription.push), [google_pubsub_subscription.dead_letter]) :
      subscription.expiration_policy[0].ttl == ""
    ])
    error_message = "No subscription expires when idle."
  }

  assert {
    condition = (
      google_pubsub_subscription.dead_letter.topic == google_pubsub_topic.dead_letter.id &&
      google_pubsub_subscription.dead_letter.message_retention_duration == "2678400s" &&
      length(google_pubsub_subscription.dead_letter.push_config) == 0
    )
    error_message = "Dead letters wait 31 days to be pulled."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.connector :
      function.build_config[0].entry_point == name && length(function.event_trigger) == 0 &&
      function.build_config[0].service_account == google_service_account.builder.id &&
      function.build_config[0].source[0].storage_source[0].object == basename(google_storage_bucket_object.source[name].source) &&
      function.service_config[0].service_account_email == "runtime@example.com" &&
      function.service_config[0].ingress_settings == "ALLOW_INTERNAL_ONLY"
    ])
    error_message = "Each function is private, has no Eventarc trigger, is built from its archive and uses our own accounts."
  }

  assert {
    condition = alltrue([
      for service in values(google_cloudfunctions2_function.connector)[*].service_config[0] :
      service.max_instance_request_concurrency > 1 &&
      service.environment_variables.THREADS == tostring(service.max_instance_request_concurrency) &&
      service.environment_variables.MALLOC_ARENA_MAX == "1" &&
      [for each in service.secret_environment_variables : "${each.key} ${each.project_id}/${each.secret}/${each.version}"] ==
      ["BLINDATA_API_KEY acme-platform/blindata-api-key/latest"]
    ])
    error_message = "Each function has a thread for every request it accepts, and gets the key by reference."
  }

  assert {
    condition     = google_storage_bucket.source.public_access_prevention == "enforced" && google_storage_bucket.source.uniform_bucket_level_access
    error_message = "The source bucket is private."
  }

  assert {
    condition = alltrue([
      for database in google_firestore_database.ledger :
      database.name == "assertflow" && database.location_id == "europe-west1" && database.type == "FIRESTORE_NATIVE" &&
      database.delete_protection_state == "DELETE_PROTECTION_ENABLED" && database.deletion_policy == "ABANDON"
    ]) && length(google_firestore_database.ledger) == 1
    error_message = "The record gets a database that neither a destroy nor a console click deletes."
  }

  assert {
    condition = alltrue([
      for schedule in [google_firestore_backup_schedule.daily[0]] :
      schedule.database == "assertflow" && schedule.retention == "1209600s" && length(schedule.daily_recurrence) == 1
    ])
    error_message = "The record is backed up each day, and a backup is kept for 14 days."
  }

  assert {
    condition = alltrue([
      for field in [google_firestore_field.unindexed, google_firestore_field.expiry] :
      field.database == "assertflow" && length(field.index_config[0].indexes) == 0
    ]) && google_firestore_field.unindexed.field == "*" && length(google_firestore_field.expiry.ttl_config) == 1
    error_message = "No field of the record is indexed, and one has a TTL."
  }

  assert {
    condition = (
      google_cloud_scheduler_job.timer.schedule == "*/15 * * * *" &&
      google_cloud_scheduler_job.timer.pubsub_target[0].topic_name == google_pubsub_topic.function["reconcile"].id
    )
    error_message = "The timer publishes to reconcile every 15 minutes."
  }

  assert {
    condition = alltrue([
      for api in ["artifactregistry", "cloudbuild", "cloudfunctions", "cloudscheduler", "firestore", "pubsub", "run", "secretmanager"] :
      google_project_service.api[api].service == "${api}.googleapis.com" && !google_project_service.api[api].disable_on_destroy
    ])
    error_message = "The APIs are enabled, and stay so after a destroy."
  }

  assert {
    condition = alltrue([
      for threshold in google_monitoring_alert_policy.dead_letters.conditions[*].condition_threshold[0] :
      strcontains(threshold.filter, "num_undelivered_messages") && strcontains(threshold.filter, "\"assertflow-dead-letter\"") &&
      threshold.comparison == "COMPARISON_GT" && threshold.threshold_value == 0
    ])
    error_message = "One dead letter raises an alert."
  }

  assert {
    condition = alltrue([
      for promql in google_monitoring_alert_policy.timer.conditions[*].condition_prometheus_query_language[0] :
      can(regex("^absent\\(.*:user_${google_logging_metric.finished_passes.name}\\{.*\\[30m]", promql.query)) && promql.duration == "2700s"
    ])
    error_message = "Seventy-five minutes without a finished sync raise an alert."
  }

  assert {
    condition     = google_monitoring_alert_policy.undelivered.alert_strategy[0].notification_rate_limit[0].period == "86400s"
    error_message = "A diagnostic that every sync repeats notifies once a day."
  }
}

run "every_input" {
  command = plan

  variables {
    name = "dq-prod"
    repositories = [
      { name = "projects/acme-analytics/locations/us/repositories/ecommerce-demo" },
      { name = "projects/acme-analytics/locations/europe-west1/repositories/Web_Events" },
      {
        name = "projects/acme-finance/locations/europe-west1/repositories/finance"
        environments = [
          { name = "production", release_config = "prod" },
          {
            name             = "airflow"
            git_commitish    = "main"
            default_database = "acme-finance"
            database_suffix  = "eu"
            schema_suffix    = "007"
            table_prefix     = "no"
            default_schema   = "analytics"
            vars             = { env = "on", day = 1 }
          },
        ]
      },
    ]
    blindata = {
      tenant         = "t"
      user           = "u"
      url            = "https://acme.blindata.example"
      systems        = { acme-finance = "Qualità <EU> & \"more\"" }
      max_text_chars = 4000
    }
    dataform_endpoint = "https://dataform.europe-west1.rep.googleapis.com"
    capabilities      = { quality_checks = false }
    limits            = { max_invocations_queried_per_environment = 5, backfill_requests_per_minute = 0, lease_seconds = 30 }
    quality           = { first_import_lookback_days = 0, late_results = "skip" }
    failing_rows = {
      count            = true
      samples          = true
      max_bytes_billed = 1099511627776
      endpoint         = "https://bigquery.europe-west1.rep.googleapis.com"
      datasets         = ["acme-finance.dataform_assertions", "example.com:legacy.raw"]
    }
    secrets       = { blindata_api_key = "projects/acme-secrets/secrets/key/versions/3", webhook_url = "hook" }
    firestore     = { create = false, database = "(default)", backup_days = 98 }
    timer_minutes = 120
    functions     = { timeout_seconds = 120, memory = "2Gi", max_instances = 10 }
    labels        = { team = "data" }
    history       = { days = 30 }
    monitors      = { enabled = false, endpoint = "https://bigquery.eu.rep.googleapis.com", projects = ["acme-landing"] }
    bigquery      = { dataset = "acme-lake.quality", location = "EU", endpoint = "https://bigquery.eu.rep.googleapis.com" }
    report        = { bucket = "acme-reports", readers = ["group:analysts@example.com"], endpoint = "https://storage.eu.rep.googleapis.com" }
    rules = [
      { match = { environment = ["prod*"], dataset = ["a", "b"], table = ["t"], check = ["c"], tag = ["no"], file = ["f"] }, owner = "finance" },
      { match = {}, severity = "warn" },
      { match = { table = ["raw.payments", 2026] }, owner = ["payments", "audit"], runbook = "https://wiki.example/payments", max_age = "6h" },
      { match = { table = ["raw.payments"], kind = ["volume"] }, severity = "error" },
      { match = { dataset = ["scratch"] }, monitor = false },
    ]
    alerts = {
      emails                = ["data@example.com"]
      notification_channels = ["projects/acme-platform/notificationChannels/1"]
      remind_every          = "24h"
      routes = [
        { name = "finance", secret = "hook", mention = "<!here>", match = { owner = ["finance"], severity = ["error"], kind = ["check", "t*"] } },
        { name = "on-call", secret = "projects/acme-secrets/secrets/pager/versions/2", format = "pagerduty", endpoint = "https://events.eu.pagerduty.com" },
        {
          name   = "night"
          secret = "projects/acme-secrets/secrets/pager"
          match  = { environment = ["e"], dataset = ["d"], table = ["t"], check = ["c"], tag = ["g"], file = ["f"] }
        },
      ]
    }
  }

  assert {
    condition     = keys(google_secret_manager_secret_iam_member.runtime) == ["ASSERTFLOW_WEBHOOK_URL", "BLINDATA_API_KEY", "acme-secrets/pager"]
    error_message = "Each secret has one grant, however many routes use it."
  }

  assert {
    condition = alltrue([
      for dataset in [google_bigquery_dataset.history["acme-lake.quality"]] :
      dataset.project == "acme-lake" && dataset.dataset_id == "quality" && dataset.location == "EU" && dataset.deletion_policy == "ABANDON"
    ])
    error_message = "The history gets a dataset that a destroy leaves."
  }

  assert {
    condition = alltrue([
      for bucket in [google_storage_bucket.report[0]] :
      bucket.public_access_prevention == "enforced" && bucket.uniform_bucket_level_access && bucket.soft_delete_policy[0].retention_duration_seconds == 0
    ])
    error_message = "The report's bucket is private, and keeps no replaced pages."
  }

  assert {
    condition = toset([for sink in google_logging_project_sink.dataform : "${sink.project} ${sink.name}"]) == toset([
      "acme-analytics dq-prod-ingest", "acme-analytics dq-prod-reconcile", "acme-finance dq-prod-ingest", "acme-finance dq-prod-reconcile",
    ]) && keys(google_pubsub_topic_iam_member.sink) == keys(google_logging_project_sink.dataform)
    error_message = "Every Dataform project has its two sinks, each with its grant."
  }

  assert {
    condition     = length(google_firestore_database.ledger) == 0 && google_firestore_field.expiry.database == "(default)"
    error_message = "An existing database gets the field settings, and is not made again."
  }

  assert {
    condition     = google_firestore_backup_schedule.daily[0].database == "(default)" && google_firestore_backup_schedule.daily[0].retention == "8467200s"
    error_message = "An existing database is backed up too, for up to Firestore's 14 weeks."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.connector :
      function.service_config[0].timeout_seconds == 120 && google_pubsub_subscription.push[name].ack_deadline_seconds == 180 &&
      function.service_config[0].environment_variables.ASSERTFLOW_TIMEOUT_SECONDS == "120" &&
      function.service_config[0].available_memory == "2Gi" && function.service_config[0].max_instance_count == 10 &&
      toset([for each in function.service_config[0].secret_environment_variables : "${each.key} ${each.project_id}/${each.secret}/${each.version}"]) ==
      toset([
        "ASSERTFLOW_WEBHOOK_URL acme-platform/hook/latest", "BLINDATA_API_KEY acme-secrets/key/3",
        "ASSERTFLOW_ROUTE_FINANCE acme-platform/hook/latest", "ASSERTFLOW_ROUTE_ON_CALL acme-secrets/pager/2",
        "ASSERTFLOW_ROUTE_NIGHT acme-secrets/pager/latest",
      ])
    ])
    error_message = "Both functions take the given size and secrets, and the code and Pub/Sub know the timeout."
  }

  assert {
    condition     = google_cloud_scheduler_job.timer.schedule == "0 */2 * * *"
    error_message = "An interval of hours is written in cron's hour field."
  }

  assert {
    condition = alltrue([
      for policy in [google_monitoring_alert_policy.dead_letters, google_monitoring_alert_policy.timer, google_monitoring_alert_policy.undelivered] :
      length(policy.notification_channels) == 2 && policy.notification_channels[0] == "projects/acme-platform/notificationChannels/1"
    ])
    error_message = "All alerts go to the given channel and the new email channel."
  }
}

run "firestore_alone" {
  command = plan

  variables {
    blindata              = null
    create_service_agents = false
    firestore             = { backup_days = 0 }
  }

  assert {
    condition = alltrue([
      for function in google_cloudfunctions2_function.connector : length(function.service_config[0].secret_environment_variables) == 0
    ])
    error_message = "Without Blindata, no secret has to exist."
  }

  assert {
    condition = 0 == sum([
      length(google_project_service.agents), length(google_workload_identity_service_agent.pubsub), length(google_workload_identity_service_agent.logging),
      length(google_bigquery_dataset.history), length(google_storage_bucket.report),
      length(google_project_iam_member.agents), length(google_firestore_backup_schedule.daily),
    ]) && output.report_url == null
    error_message = "What is not asked for is not made."
  }
}

run "with_history_report_and_sources" {
  variables {
    bigquery = { dataset = "acme-lake.quality" }
    report   = { bucket = "acme-reports", readers = [] }
    monitors = { projects = ["acme-analytics", "acme-landing"] }
  }

  assert {
    condition     = [for grant in google_project_iam_member.table_metadata : grant.project] == ["acme-analytics", "acme-landing"]
    error_message = "The monitors may read the metadata of each Dataform project and each further project."
  }
}

run "another_region" {
  command = plan

  variables {
    region   = "us-central1"
    bigquery = { dataset = "acme-lake.quality" }
    report   = { bucket = "acme-reports", readers = [] }
  }

  assert {
    condition = distinct([
      google_firestore_database.ledger[0].location_id,
      google_bigquery_dataset.history["acme-lake.quality"].location,
      google_storage_bucket.report[0].location,
    ]) == tolist(["europe-west1"]) && google_cloudfunctions2_function.connector["ingest"].location == "us-central1"
    error_message = "A new region moves the functions, and leaves the stored data where it is."
  }
}
