# One Fargate service that runs the spanlake image, with its logs and its security group.

data "aws_region" "current" {}

locals {
  # Every role answers here, also those without a load balancer.
  health_url = "http://127.0.0.1:4318/healthz"
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/ecs/${var.name}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_ecs_task_definition" "this" {
  family                   = var.name
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = var.size.cpu
  memory                   = var.size.memory
  task_role_arn            = module.task_role.arn
  execution_role_arn       = module.execution_role.arn
  tags                     = var.tags

  # ECS moves no service to a deregistered revision, so a rollback needs the last one kept.
  skip_destroy = true

  runtime_platform {
    operating_system_family = "LINUX"
    cpu_architecture        = upper(var.architecture)
  }

  container_definitions = jsonencode([{
    name                   = "spanlake"
    image                  = var.image
    command                = var.command
    essential              = true
    environment            = [for name, value in var.environment : { name = name, value = value }]
    secrets                = [for name, key in var.secret.keys : { name = name, valueFrom = "${var.secret.arn}:${key}::" }]
    portMappings           = [for target in var.targets : { containerPort = target.port, hostPort = target.port, protocol = "tcp" }]
    readonlyRootFilesystem = true
    linuxParameters        = { capabilities = { add = [], drop = ["ALL"] } }

    # The most that Fargate allows for open requests and the last flush.
    stopTimeout = 120

    healthCheck = var.health_check ? {
      command     = ["CMD", "curl", "--fail", "--silent", local.health_url]
      interval    = 15
      timeout     = 5
      retries     = 4
      startPeriod = 30
    } : null

    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = aws_cloudwatch_log_group.this.name
        awslogs-region        = data.aws_region.current.region
        awslogs-stream-prefix = "task"
        mode                  = "non-blocking"
      }
    }
  }])
}

resource "aws_ecs_service" "this" {
  name            = var.name
  cluster         = var.cluster.arn
  task_definition = aws_ecs_task_definition.this.arn
  launch_type     = "FARGATE"
  desired_count   = var.size.min
  propagate_tags  = "SERVICE"
  tags            = var.tags

  deployment_minimum_healthy_percent = 100
  deployment_maximum_percent         = 200
  health_check_grace_period_seconds  = length(var.targets) > 0 ? 60 : null

  deployment_circuit_breaker {
    enable   = true
    rollback = true
  }

  network_configuration {
    subnets          = var.subnet_ids
    security_groups  = [aws_security_group.this.id]
    assign_public_ip = false
  }

  dynamic "load_balancer" {
    for_each = var.targets

    content {
      target_group_arn = load_balancer.value.group_arn
      container_name   = "spanlake"
      container_port   = load_balancer.value.port
    }
  }

  lifecycle {
    # Autoscaling owns the count.
    ignore_changes = [desired_count]
  }

  # The first task pulls its image as soon as the service exists.
  depends_on = [aws_vpc_security_group_egress_rule.https]
}

resource "aws_security_group" "this" {
  name        = var.name
  description = "Tasks of ${var.name}"
  vpc_id      = var.vpc_id
  tags        = var.tags
}

resource "aws_vpc_security_group_egress_rule" "https" {
  security_group_id = aws_security_group.this.id
  description       = "AWS APIs, through NAT or endpoints"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "0.0.0.0/0"
  tags              = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "load_balancer" {
  for_each = var.targets

  security_group_id            = aws_security_group.this.id
  description                  = "From the load balancer"
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
  referenced_security_group_id = each.value.security_group_id
  tags                         = var.tags
}

resource "aws_vpc_security_group_egress_rule" "load_balancer" {
  for_each = var.targets

  security_group_id            = each.value.security_group_id
  description                  = "To ${var.name}"
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
  referenced_security_group_id = aws_security_group.this.id
  tags                         = var.tags
}
