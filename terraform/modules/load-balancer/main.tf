# One HTTPS port for OTLP/HTTP, OTLP/gRPC, the APIs and the pages, told apart by path.

locals {
  groups = {
    ingest-http = { port = 4318, protocol = "HTTP1", health_path = "/readyz", healthy = "200" }
    ingest-grpc = { port = 4317, protocol = "GRPC", health_path = "/grpc.health.v1.Health/Check", healthy = "0" }
    gateway     = { port = 4318, protocol = "HTTP1", health_path = "/readyz", healthy = "200" }
  }

  # Any other path goes to the gateway. There a gRPC call would end as a bare HTTP 464, so ingest
  # also gets those for logs and metrics, and says why it refuses them.
  routes = {
    ingest-http = { priority = 20, paths = ["/v1/traces"] }
    ingest-grpc = { priority = 30, paths = ["/opentelemetry.proto.collector.*", "/grpc.health.v1.Health/*"] }
  }
}

resource "aws_lb" "this" {
  name                       = var.name
  load_balancer_type         = "application"
  internal                   = var.internal
  subnets                    = var.subnet_ids
  security_groups            = [aws_security_group.this.id]
  drop_invalid_header_fields = true
  tags                       = var.tags

  # A query sends nothing until it has its answer. The gateway ends one after 300 seconds, and says why.
  idle_timeout = 330
}

resource "aws_lb_listener" "https" {
  load_balancer_arn = aws_lb.this.arn
  port              = 443
  protocol          = "HTTPS"
  ssl_policy        = "ELBSecurityPolicy-TLS13-1-2-Res-2021-06"
  certificate_arn   = var.certificate_arn
  tags              = var.tags

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this["gateway"].arn
  }
}

# /metrics needs no key and names every tenant.
resource "aws_lb_listener_rule" "hide_metrics" {
  listener_arn = aws_lb_listener.https.arn
  priority     = 10
  tags         = var.tags

  condition {
    path_pattern {
      values = ["/metrics", "/metrics/*"]
    }
  }

  action {
    type = "fixed-response"

    fixed_response {
      content_type = "application/json"
      status_code  = "404"
      message_body = jsonencode({ error = "/metrics is not served through the load balancer" })
    }
  }
}

resource "aws_lb_listener_rule" "route" {
  for_each = local.routes

  listener_arn = aws_lb_listener.https.arn
  priority     = each.value.priority
  tags         = var.tags

  condition {
    path_pattern {
      values = each.value.paths
    }
  }

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this[each.key].arn
  }
}

resource "aws_lb_target_group" "this" {
  for_each = local.groups

  name                          = "${var.name}-${each.key}"
  vpc_id                        = var.vpc_id
  target_type                   = "ip"
  port                          = each.value.port
  protocol                      = "HTTP"
  protocol_version              = each.value.protocol
  load_balancing_algorithm_type = "least_outstanding_requests"
  deregistration_delay          = 60
  tags                          = var.tags

  health_check {
    path                = each.value.health_path
    matcher             = each.value.healthy
    interval            = 10
    timeout             = 5
    healthy_threshold   = 2
    unhealthy_threshold = 3
  }
}

# Each service adds the rule that lets the load balancer reach it.
resource "aws_security_group" "this" {
  name        = "${var.name}-load-balancer"
  description = "The load balancer of ${var.name}"
  vpc_id      = var.vpc_id
  tags        = var.tags
}

# By name, since an edit to a list would move ranges from rule to rule, and EC2 refuses two equal rules.
resource "aws_vpc_security_group_ingress_rule" "cidr" {
  for_each = var.allowed_cidrs

  security_group_id = aws_security_group.this.id
  description       = "Clients"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = each.value
  tags              = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "group" {
  for_each = var.allowed_security_groups

  security_group_id            = aws_security_group.this.id
  description                  = "Clients"
  ip_protocol                  = "tcp"
  from_port                    = 443
  to_port                      = 443
  referenced_security_group_id = each.value
  tags                         = var.tags
}
