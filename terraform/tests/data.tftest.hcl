# The buckets, tables, queues and policies.

mock_provider "aws" {
  source = "./tests/mocks"
}

variables {
  name = "t"
}

run "storage" {
  module {
    source = "./modules/storage"
  }

  assert {
    condition     = !aws_s3_bucket.this["lake"].force_destroy
    error_message = "Destroy must not empty the lake."
  }

  assert {
    condition = alltrue([
      for block in aws_s3_bucket_public_access_block.this :
      block.block_public_acls && block.block_public_policy && block.ignore_public_acls && block.restrict_public_buckets
    ])
    error_message = "Both buckets are private."
  }

  assert {
    condition = alltrue([
      for statement in [for policy in aws_s3_bucket_policy.this : one(jsondecode(policy.policy).Statement)] :
      statement.Effect == "Deny" && statement.Condition.Bool["aws:SecureTransport"] == "false"
    ])
    error_message = "Both buckets refuse plain HTTP."
  }

  assert {
    condition = {
      for rule in aws_s3_bucket_lifecycle_configuration.this["lake"].rule :
      rule.filter[0].prefix => rule.expiration[0].days if length(rule.expiration) > 0
    } == { "raw/" = 37, "compacted/" = 37, "rollups/" = 37, "edges/" = 37, "day-rollups/" = 37, "day-edges/" = 37, "index/" = 37 }
    error_message = "Only span data expires, a week after the retention."
  }
}

run "storage_with_a_key" {
  module {
    source = "./modules/storage"
  }

  variables {
    kms_key_arn = "arn:aws:kms:ap-southeast-7:123456789012:key/1"
  }

  assert {
    condition = alltrue([
      for rule in [for bucket in aws_s3_bucket_server_side_encryption_configuration.this : one(bucket.rule)] :
      rule.bucket_key_enabled && rule.apply_server_side_encryption_by_default[0].kms_master_key_id == var.kms_key_arn
    ])
    error_message = "Both buckets use the key, through a bucket key."
  }
}

run "catalog" {
  module {
    source = "./modules/catalog"
  }

  variables {
    database     = "t"
    lake_bucket  = "lake"
    history_days = 37
  }

  assert {
    condition = alltrue([
      for table, schema in { spans_raw = "spans", spans_compacted = "spans", rollups = "rollups" } :
      [for column in aws_glue_catalog_table.table[table].storage_descriptor[0].columns : [column.name, column.type]] ==
      [for column in jsondecode(file("../schemas/${schema}.json")).columns : [column.name, column.type]]
    ])
    error_message = "Columns are those of schemas/."
  }

  assert {
    condition     = aws_glue_catalog_table.table["spans_raw"].parameters["storage.location.template"] == "s3://lake/raw/tenant=$${tenant}/hour=$${hour}/"
    error_message = "Projection follows the store's layout."
  }

  assert {
    condition     = alltrue([for table in aws_glue_catalog_table.table : table.parameters["projection.hour.range"] == "NOW-37DAYS,NOW+2DAYS"])
    error_message = "Projection covers every hour that ingest accepts."
  }

  assert {
    condition = [for column in local.view_definitions.spans.columns : column.type if contains(["trace_id", "int_attributes", "events"], column.name)] == [
      "varchar", "map(varchar,bigint)", "array(row(offset_ns bigint,name varchar,details varchar))",
    ]
    error_message = "A view's types are in Trino's spelling."
  }
}

run "queue" {
  module {
    source = "./modules/queue"
  }

  assert {
    condition     = jsondecode(aws_sqs_queue.this.redrive_policy).maxReceiveCount >= 5
    error_message = "A job gets at least five attempts."
  }

  assert {
    condition     = aws_sqs_queue.dead_letters.message_retention_seconds > aws_sqs_queue.this.message_retention_seconds
    error_message = "Dead letters outlive the queue's own."
  }

  assert {
    condition     = aws_sqs_queue.this.sqs_managed_sse_enabled && aws_sqs_queue.dead_letters.sqs_managed_sse_enabled
    error_message = "Both queues are encrypted."
  }
}

run "workgroup" {
  module {
    source = "./modules/workgroup"
  }

  variables {
    description    = "t"
    scan_limit_gb  = 2.5
    results_bucket = { name = "results", arn = "arn:aws:s3:::results" }
    results_prefix = "gateway"
  }

  assert {
    condition     = aws_athena_workgroup.this.configuration[0].bytes_scanned_cutoff_per_query == 2500000000 && aws_athena_workgroup.this.configuration[0].enforce_workgroup_configuration
    error_message = "The scan limit holds whatever a client asks."
  }
}

run "policies" {
  module {
    source = "./modules/data"
  }

  variables {
    kms_key_arn = "arn:aws:kms:ap-southeast-7:123456789012:key/1"
  }

  assert {
    condition = alltrue(flatten([
      for policy in output.worker_policies : [
        for statement in jsondecode(policy).Statement : !strcontains(join("", statement.Action), "*") && !contains(statement.Resource, "*")
      ]
    ]))
    error_message = "No worker has a wildcard action or resource."
  }

  assert {
    condition = alltrue([
      for policy in output.worker_policies :
      [for statement in jsondecode(policy).Statement : statement.Resource if contains(statement.Action, "kms:Decrypt")] == [[var.kms_key_arn]]
    ])
    error_message = "Every worker may use the key."
  }
}
