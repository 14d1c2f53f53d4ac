locals {
  # An event spends its time waiting, on other services or on its environment's lease, so one CPU serves many.
  concurrency = 16
}

resource "google_cloudfunctions2_function" "connector" {
  for_each = local.functions

  project  = var.project_id
  location = var.region
  name     = "${var.name}-${each.key}"
  labels   = var.labels

  build_config {
    runtime           = "python313"
    entry_point       = each.key
    service_account   = google_service_account.builder.id
    docker_repository = google_artifact_registry_repository.images.id

    source {
      storage_source {
        bucket = google_storage_bucket_object.source[each.key].bucket
        object = google_storage_bucket_object.source[each.key].name
      }
    }
  }

  service_config {
    service_account_email            = google_service_account.runtime.email
    ingress_settings                 = "ALLOW_INTERNAL_ONLY" # Pub/Sub in the same project is internal
    timeout_seconds                  = var.functions.timeout_seconds
    available_cpu                    = "1"
    available_memory                 = var.functions.memory
    max_instance_count               = var.functions.max_instances
    max_instance_request_concurrency = local.concurrency

    environment_variables = {
      ASSERTFLOW_SETTINGS        = jsonencode(local.settings)
      ASSERTFLOW_TIMEOUT_SECONDS = var.functions.timeout_seconds
      THREADS                    = local.concurrency # else requests queue behind 4 threads while their timeout runs
      MALLOC_ARENA_MAX           = "1"               # else each thread keeps the memory that it has freed
      LOG_EXECUTION_ID           = "true"            # Google adds it otherwise, and every plan shows a change
    }

    dynamic "secret_environment_variables" {
      for_each = local.secrets
      iterator = secret

      content {
        key        = secret.key
        project_id = secret.value.project
        secret     = secret.value.id
        version    = secret.value.version
      }
    }
  }

  depends_on = [
    google_artifact_registry_repository_iam_member.builder,
    google_bigquery_dataset_access.history,
    google_firestore_field.unindexed,
    google_project_iam_member.bigquery_jobs,
    google_project_iam_member.builder_logs,
    google_project_iam_member.builder_source,
    google_project_iam_member.dataform,
    google_project_iam_member.ledger,
    google_project_iam_member.table_metadata,
    google_secret_manager_secret_iam_member.runtime,
    google_storage_bucket_iam_binding.no_project_viewers,
    google_storage_bucket_iam_member.report_writer,
  ]
}
