# spanlake in an account that has only a Route 53 zone. docs/aws.md walks through it.

provider "aws" {
  default_tags {
    tags = { Application = var.name }
  }
}

module "registry" {
  source = "../../modules/registry"

  name = var.name
}

module "spanlake" {
  source = "../.."

  name           = var.name
  retention_days = var.retention_days
  image          = "${module.registry.url}:${var.image_tag}"
  architecture   = var.architecture
  compaction     = var.compaction
  athena_tenants = var.athena_tenants

  vpc_id             = aws_vpc.this.id
  private_subnet_ids = aws_route_table_association.private[*].subnet_id
  public_subnet_ids  = local.public ? aws_route_table_association.public[*].subnet_id : null
  domain_name        = var.domain_name
  certificate_arn    = aws_acm_certificate_validation.this.certificate_arn

  # Clients inside the VPC, the canary among them, reach a public load balancer through the NAT gateway.
  allowed_cidrs = merge(
    { vpc = local.public ? "${aws_eip.nat.public_ip}/32" : aws_vpc.this.cidr_block },
    zipmap(var.public_cidrs, var.public_cidrs),
  )

  alarm_topic_arn = aws_sns_topic.alarms.arn
  canary          = var.canary_secret_arn == null ? null : { secret_arn = var.canary_secret_arn }
}

resource "aws_sns_topic" "alarms" {
  name = "${var.name}-alarms"
}
