# What the root module makes of its inputs.

mock_provider "aws" {
  source = "./tests/mocks"
}

run "defaults" {
  assert {
    condition     = keys(output.services) == ["compact", "gateway", "ingest", "rollup"] && output.compaction_lambda == null
    error_message = "All four workers run on ECS, and no canary."
  }

  assert {
    condition     = output.environment.SPANLAKE_RETENTION == "30d" && local.environments.ingest.SPANLAKE_MEMORY == "768MiB"
    error_message = "Workers get the retention, and less memory than their task has."
  }

  assert {
    condition = toset(output.alarms) == toset([
      for alarm in ["compact-queue-age", "rollup-queue-age", "compact-dead-letters", "rollup-dead-letters", "ingest-refused", "load-balancer-errors"] :
      "spanlake-${alarm}"
    ])
    error_message = "Queues, ingest and the load balancer are watched."
  }
}

run "one_variable_moves_compaction" {
  variables {
    compaction = "lambda"
  }

  assert {
    condition     = keys(output.services) == ["gateway", "ingest", "rollup"] && output.compaction_lambda != null
    error_message = "The function replaces the service."
  }
}

run "every_option" {
  variables {
    name                     = "a2345678901234567890"
    kms_key_arn              = "arn:aws:kms:ap-southeast-7:123456789012:key/1"
    permissions_boundary_arn = "arn:aws:iam::123456789012:policy/boundary"
    alarm_topic_arn          = "arn:aws:sns:ap-southeast-7:123456789012:alarms"
    public_subnet_ids        = ["subnet-03", "subnet-04"]
    allowed_security_groups  = { collectors = "sg-01" }
    architecture             = "arm64"
    athena_tenants           = ["acme", "all"]
    settings                 = { flush-interval = "30s" }
    workers                  = { gateway = { cpu = 4096, memory = 16384 } }
    canary                   = { secret_arn = "arn:aws:secretsmanager:ap-southeast-7:123456789012:secret:canary-AbCdEf" }
    tags                     = { Team = "platform" }
  }

  assert {
    condition     = alltrue([for bucket in output.buckets : length(bucket.name) <= 63])
    error_message = "The longest name fits a bucket in the longest region."
  }

  assert {
    condition     = local.environments.rollup.SPANLAKE_FLUSH_INTERVAL == "30s" && local.environments.gateway.SPANLAKE_MEMORY == "12288MiB"
    error_message = "Settings and sizes reach the workers."
  }

  assert {
    condition     = contains(keys(output.services), "canary") && length([for alarm in output.alarms : alarm if strcontains(alarm, "canary")]) == 2
    error_message = "The canary comes with its alarms."
  }

  assert {
    condition     = length(distinct(concat([output.athena_all_tenants.workgroup], values(output.athena_by_tenant)[*].workgroup))) == 3
    error_message = "No two audiences share a workgroup."
  }
}
