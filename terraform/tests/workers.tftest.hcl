# The load balancer, services, the function and the alarms.

mock_provider "aws" {
  source = "./tests/mocks"
}

variables {
  name            = "t"
  cluster         = { name = "c", arn = "arn:aws:ecs:ap-southeast-7:123456789012:cluster/c" }
  subnet_ids      = ["subnet-01", "subnet-02"]
  image           = "210987654321.dkr.ecr.eu-west-1.amazonaws.com/team/spanlake:1"
  environment     = {}
  size            = { cpu = 256, memory = 512, min = 1, max = 3 }
  policy          = "{}"
  queue           = { name = "jobs", arn = "arn:aws:sqs:ap-southeast-7:123456789012:compact" }
  memory          = 2048
  timeout_seconds = 600
  max_concurrency = 1
}

run "load_balancer" {
  module {
    source = "./modules/load-balancer"
  }

  assert {
    condition     = aws_lb.this.internal && aws_lb_listener.https.protocol == "HTTPS"
    error_message = "It is internal and HTTPS by default."
  }

  assert {
    condition     = aws_lb_target_group.this["ingest-grpc"].protocol_version == "GRPC" && aws_lb_target_group.this["ingest-grpc"].health_check[0].matcher == "0"
    error_message = "gRPC is healthy only when its health method answers."
  }

  assert {
    condition = (
      contains(one(aws_lb_listener_rule.hide_metrics.condition).path_pattern[0].values, "/metrics") &&
      aws_lb_listener_rule.hide_metrics.action[0].type == "fixed-response" &&
      alltrue([for rule in aws_lb_listener_rule.route : rule.priority > aws_lb_listener_rule.hide_metrics.priority])
    )
    error_message = "/metrics reaches no task."
  }

  assert {
    condition     = aws_lb.this.idle_timeout > 300
    error_message = "The gateway, and not the load balancer, ends a long query."
  }
}

run "service" {
  module {
    source = "./modules/service"
  }

  assert {
    condition     = !aws_ecs_service.this.network_configuration[0].assign_public_ip && length(aws_vpc_security_group_ingress_rule.load_balancer) == 0
    error_message = "Nothing can connect to a service that has no load balancer."
  }

  assert {
    condition     = one(jsondecode(aws_ecs_task_definition.this.container_definitions)).healthCheck.command[0] == "CMD"
    error_message = "ECS checks its health itself."
  }

  assert {
    condition     = aws_ecs_service.this.deployment_circuit_breaker[0].rollback && aws_ecs_task_definition.this.skip_destroy
    error_message = "A failed deployment has a revision to roll back to."
  }

  assert {
    condition     = local.repositories == ["arn:aws:ecr:eu-west-1:210987654321:repository/team/spanlake"]
    error_message = "It may pull from the image's repository, wherever that is."
  }

  assert {
    condition     = length(aws_appautoscaling_policy.cpu) == 1 && length(aws_appautoscaling_policy.backlog) == 1
    error_message = "A consumer scales with CPU and backlog."
  }
}

run "service_with_a_secret" {
  module {
    source = "./modules/service"
  }

  variables {
    image  = "registry.example.com/spanlake:1"
    secret = { arn = "arn:aws:secretsmanager:ap-southeast-7:123456789012:secret:s-AbCdEf", keys = { KEY = "write_key" } }
  }

  assert {
    condition     = one(jsondecode(aws_ecs_task_definition.this.container_definitions)).secrets == [{ name = "KEY", valueFrom = "${var.secret.arn}:write_key::" }]
    error_message = "A key comes from the secret, never from the task definition."
  }

  assert {
    condition     = flatten(local.execution_statements[*].Action) == ["logs:CreateLogStream", "logs:PutLogEvents", "secretsmanager:GetSecretValue"]
    error_message = "ECS may log and read that secret, and no more."
  }
}

run "role" {
  module {
    source = "./modules/role"
  }

  variables {
    service                  = "ecs-tasks"
    policies                 = {}
    permissions_boundary_arn = "arn:aws:iam::123456789012:policy/boundary"
  }

  assert {
    condition     = aws_iam_role.this.permissions_boundary == var.permissions_boundary_arn && strcontains(aws_iam_role.this.assume_role_policy, "aws:SourceAccount")
    error_message = "A role has the boundary, and serves only its own account."
  }
}

run "lambda" {
  module {
    source = "./modules/compaction-lambda"
  }

  assert {
    condition     = aws_lambda_function.this.package_type == "Image" && one(aws_lambda_function.this.image_config[0].command) == "lambda"
    error_message = "It runs the handler in the services' image."
  }

  assert {
    condition     = contains(aws_lambda_event_source_mapping.this.function_response_types, "ReportBatchItemFailures")
    error_message = "One failed job does not repeat its batch."
  }

  assert {
    condition     = aws_lambda_event_source_mapping.this.scaling_config[0].maximum_concurrency == 2
    error_message = "Lambda takes no lower cap than 2."
  }

  assert {
    condition     = aws_lambda_function_recursion_config.this.recursive_loop == "Allow"
    error_message = "A job may queue itself again."
  }

  assert {
    condition     = aws_scheduler_schedule.sweep.schedule_expression == "rate(1 minute)" && jsondecode(aws_scheduler_schedule.sweep.target[0].input) == { job = "sweep" }
    error_message = "A sweep is sent each minute."
  }
}

run "lambda_from_a_package" {
  module {
    source = "./modules/compaction-lambda"
  }

  variables {
    package = { path = "../packaging/bootstrap", bucket = "results" }
  }

  assert {
    condition     = aws_lambda_function.this.runtime == "provided.al2023" && aws_lambda_function.this.image_uri == null
    error_message = "A package replaces the image."
  }

  assert {
    condition     = aws_lambda_function.this.s3_bucket == "results" && strcontains(aws_lambda_function.this.s3_key, filesha256(var.package.path))
    error_message = "A package goes through S3, and a new one is deployed."
  }
}

run "alarms" {
  module {
    source = "./modules/alarms"
  }

  variables {
    topic_arn = "arn:aws:sns:ap-southeast-7:123456789012:alarms"
    queues    = { compact = { name = "jobs", dead_letters_name = "dead" } }
    canary    = { log_group = "canary" }
  }

  assert {
    condition     = alltrue([for alarm in aws_cloudwatch_metric_alarm.this : alarm.alarm_actions == toset([var.topic_arn])])
    error_message = "Every alarm tells the topic."
  }

  assert {
    condition     = aws_cloudwatch_metric_alarm.this["compact-dead-letters"].dimensions.QueueName == "dead"
    error_message = "Dead letters are counted in their own queue."
  }

  assert {
    condition     = [for name, alarm in aws_cloudwatch_metric_alarm.this : name if alarm.treat_missing_data == "breaching"] == ["canary-silent"]
    error_message = "Silence is bad news only from the canary."
  }
}
