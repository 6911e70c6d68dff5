# Mistakes that AWS would report late, or never, are refused at the plan.

mock_provider "aws" {
  source = "./tests/mocks"
}

run "retention_of_nothing" {
  command = plan
  variables { retention_days = 0 }
  expect_failures = [var.retention_days]
}

run "retention_in_part_of_a_day" {
  command = plan
  variables { retention_days = 1.5 }
  expect_failures = [var.retention_days]
}

run "name_too_long_for_a_target_group" {
  command = plan
  variables { name = "a23456789012345678901" }
  expect_failures = [var.name]
}

run "name_that_aws_reserves" {
  command = plan
  variables { name = "internal" }
  expect_failures = [var.name]
}

run "image_without_a_tag" {
  command = plan
  variables { image = "registry.example.com:5000/spanlake" }
  expect_failures = [var.image]
}

run "one_subnet" {
  command = plan
  variables { private_subnet_ids = ["subnet-01"] }
  expect_failures = [var.private_subnet_ids]
}

run "domain_as_a_url" {
  command = plan
  variables { domain_name = "https://traces.example.com" }
  expect_failures = [var.domain_name]
}

run "nobody_allowed" {
  command = plan
  variables { allowed_cidrs = {} }
  expect_failures = [var.allowed_cidrs]
}

run "address_without_a_mask" {
  command = plan
  variables { allowed_cidrs = { office = "10.0.0.1" } }
  expect_failures = [var.allowed_cidrs]
}

run "range_with_host_bits" {
  command = plan
  variables { allowed_cidrs = { office = "10.0.0.1/16" } }
  expect_failures = [var.allowed_cidrs]
}

run "key_alias" {
  command = plan
  variables { kms_key_arn = "arn:aws:kms:ap-southeast-7:123456789012:alias/traces" }
  expect_failures = [var.kms_key_arn]
}

run "fifo_topic" {
  command = plan
  variables { alarm_topic_arn = "arn:aws:sns:ap-southeast-7:123456789012:alarms.fifo" }
  expect_failures = [var.alarm_topic_arn]
}

run "tenant_that_widens_a_policy" {
  command = plan
  variables { athena_tenants = ["a*"] }
  expect_failures = [var.athena_tenants]
}

run "size_that_fargate_lacks" {
  command = plan
  variables { workers = { ingest = { cpu = 256, memory = 4096 } } }
  expect_failures = [var.workers]
}

run "compaction_that_never_sweeps" {
  command = plan
  variables { workers = { compact = { min = 0 } } }
  expect_failures = [var.workers]
}

run "setting_that_the_module_owns" {
  command = plan
  variables { settings = { retention = "9999d" } }
  expect_failures = [var.settings]
}

run "missing_package" {
  command = plan
  variables { lambda_package = "absent.zip" }
  expect_failures = [var.lambda_package]
}

run "scan_limit_below_athenas" {
  command = plan
  variables { people_scan_limit_gb = 0.001 }
  expect_failures = [var.people_scan_limit_gb]
}

run "lambda_from_another_registry" {
  command = plan
  variables {
    compaction = "lambda"
    image      = "registry.example.com/spanlake:1"
  }
  expect_failures = [var.compaction]
}
