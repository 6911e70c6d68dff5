# What you must decide

variable "retention_days" {
  description = "How long spans are kept. A tenant's own retention can only be shorter. Lowering it deletes data."
  type        = number
  nullable    = false

  validation {
    condition     = var.retention_days >= 1 && var.retention_days <= 7300 && floor(var.retention_days) == var.retention_days
    error_message = "retention_days must be a whole number from 1 to 7300."
  }
}

variable "image" {
  description = "The spanlake image, with a tag or a digest."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^\\S+(:\\w[\\w.-]*|@sha256:[0-9a-f]{64})$", var.image))
    error_message = "image must end in a tag or a digest, like REGISTRY/spanlake:0.1.0."
  }
}

variable "vpc_id" {
  description = "The VPC to run in."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^vpc-[0-9a-f]+$", var.vpc_id))
    error_message = "vpc_id must look like vpc-0123abcd."
  }
}

variable "private_subnet_ids" {
  description = "Subnets for the tasks, in at least two zones. They must reach the AWS APIs, and should have an S3 gateway endpoint."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.private_subnet_ids) >= 2 && alltrue([for id in var.private_subnet_ids : can(regex("^subnet-[0-9a-f]+$", id))])
    error_message = "private_subnet_ids needs at least two ids like subnet-0123abcd."
  }
}

variable "domain_name" {
  description = "The name that clients use. Point it at the output load_balancer."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^([a-z0-9]([a-z0-9-]*[a-z0-9])?\\.)+[a-z][a-z0-9-]*$", var.domain_name))
    error_message = "domain_name must be a lower-case host name like traces.example.com, without a scheme or port."
  }
}

variable "certificate_arn" {
  description = "An ACM certificate for domain_name. The load balancer carries gRPC only over HTTPS."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^arn:[a-z-]+:acm:[a-z0-9-]+:\\d{12}:certificate/", var.certificate_arn))
    error_message = "certificate_arn must be the ARN of an ACM certificate."
  }
}

# Who may connect

variable "allowed_cidrs" {
  description = "IPv4 ranges that may reach the load balancer, each under a name of your choice. Give these, allowed_security_groups or both."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for cidr in var.allowed_cidrs : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0), null) == cidr])
    error_message = "allowed_cidrs must map names to IPv4 ranges with no host bits set, like 10.0.0.0/16 or 192.0.2.7/32."
  }

  validation {
    condition     = length(var.allowed_cidrs) + length(var.allowed_security_groups) > 0
    error_message = "Nobody could connect: set allowed_cidrs or allowed_security_groups."
  }
}

variable "allowed_security_groups" {
  description = "The ids of security groups that may reach the load balancer, each under a name of your choice."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for id in values(var.allowed_security_groups) : can(regex("^sg-[0-9a-f]+$", id))])
    error_message = "allowed_security_groups must map names to ids like sg-0123abcd."
  }
}

variable "public_subnet_ids" {
  description = "Public subnets in at least two zones, to make the load balancer face the internet. Without them it is internal."
  type        = list(string)
  default     = null

  validation {
    condition     = var.public_subnet_ids == null ? true : length(var.public_subnet_ids) >= 2
    error_message = "public_subnet_ids needs at least two subnets, or null for an internal load balancer."
  }
}

# Fitting the account

variable "name" {
  description = "The start of every resource's name. Changing it makes a new, empty lake."
  type        = string
  default     = "spanlake"
  nullable    = false

  # A target group's name, which is 12 characters longer, may have 32.
  validation {
    condition     = length(var.name) <= 20 && can(regex("^[a-z][a-z0-9]*(-[a-z0-9]+)*$", var.name))
    error_message = "name must be at most 20 lower-case letters, digits and single hyphens, starting with a letter."
  }

  validation {
    condition     = !can(regex("^(internal|sg|sthree|amzn-s3-demo)(-|$)", var.name))
    error_message = "AWS reserves names that start with internal-, sg-, sthree- or amzn-s3-demo-."
  }
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for key in keys(var.tags) : !startswith(lower(key), "aws:")])
    error_message = "AWS reserves tag keys that start with aws:."
  }
}

variable "kms_key_arn" {
  description = "A symmetric KMS key for the buckets and queues, whose policy lets IAM grant its use. Without one, AWS manages the keys."
  type        = string
  default     = null

  validation {
    condition     = var.kms_key_arn == null || can(regex("^arn:[a-z-]+:kms:[a-z0-9-]+:\\d{12}:key/", var.kms_key_arn))
    error_message = "kms_key_arn must be the ARN of a key. IAM policies cannot name an alias."
  }
}

variable "permissions_boundary_arn" {
  description = "The permissions boundary of every role."
  type        = string
  default     = null

  validation {
    condition     = var.permissions_boundary_arn == null || can(regex("^arn:[a-z-]+:iam::(\\d{12}|aws):policy/", var.permissions_boundary_arn))
    error_message = "permissions_boundary_arn must be the ARN of an IAM policy."
  }
}

variable "alarm_topic_arn" {
  description = "The SNS topic to tell when an alarm rings or clears. Without one, alarms show only in CloudWatch."
  type        = string
  default     = null

  validation {
    condition     = var.alarm_topic_arn == null || can(regex("^arn:[a-z-]+:sns:[a-z0-9-]+:\\d{12}:[\\w-]+$", var.alarm_topic_arn))
    error_message = "alarm_topic_arn must be the ARN of a standard SNS topic."
  }
}

variable "log_retention_days" {
  description = "How long CloudWatch keeps the workers' logs."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains([1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653], var.log_retention_days)
    error_message = "log_retention_days must be a period that CloudWatch offers, like 7, 14, 30, 90 or 365."
  }
}

# The workers

variable "workers" {
  description = "For each worker, a task's CPU units and MiB of memory, and the least and most tasks. On Lambda, compaction takes its memory and its concurrency from memory and max."
  type = object({
    ingest  = optional(object({ cpu = optional(number, 512), memory = optional(number, 1024), min = optional(number, 2), max = optional(number, 10) }), {})
    compact = optional(object({ cpu = optional(number, 512), memory = optional(number, 2048), min = optional(number, 1), max = optional(number, 4) }), {})
    rollup  = optional(object({ cpu = optional(number, 256), memory = optional(number, 1024), min = optional(number, 1), max = optional(number, 4) }), {})
    gateway = optional(object({ cpu = optional(number, 1024), memory = optional(number, 2048), min = optional(number, 1), max = optional(number, 4) }), {})
  })
  default  = {}
  nullable = false

  validation {
    condition = alltrue([
      for size in values(var.workers) : contains(lookup({
        256   = [512, 1024, 2048]
        512   = range(1024, 4097, 1024)
        1024  = range(2048, 8193, 1024)
        2048  = range(4096, 16385, 1024)
        4096  = range(8192, 30721, 1024)
        8192  = range(16384, 61441, 4096)
        16384 = range(32768, 122881, 8192)
      }, size.cpu, []), size.memory)
    ])
    error_message = "Each worker's cpu and memory must be a Fargate size: cpu is 256, 512, 1024 and so on to 16384, with 2 to 8 times as many MiB, in whole GiB."
  }

  # No worker may scale to nothing: compaction's sweep is what finishes a dead node's journal.
  validation {
    condition     = alltrue([for size in values(var.workers) : size.min >= 1 && size.max >= size.min])
    error_message = "Each worker needs min of at least 1, and max of at least min."
  }

  validation {
    condition     = var.compaction != "lambda" || var.workers.compact.memory <= 10240
    error_message = "Lambda allows at most 10240 MiB for workers.compact.memory."
  }
}

variable "architecture" {
  description = "The processor that the image was built for: x86_64 or arm64."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "architecture must be x86_64 or arm64."
  }
}

variable "compaction" {
  description = "Where compaction runs: ecs or lambda. Lambda runs the same image, which must then be in ECR in this region."
  type        = string
  default     = "ecs"
  nullable    = false

  validation {
    condition     = contains(["ecs", "lambda"], var.compaction)
    error_message = "compaction must be ecs or lambda."
  }

  validation {
    condition     = var.compaction != "lambda" || var.lambda_package != null || strcontains(var.image, ".dkr.ecr.")
    error_message = "Lambda runs images only from ECR: push the image there, or set lambda_package."
  }
}

variable "lambda_package" {
  description = "The path of the zip that `just dist` makes, for Lambda to run instead of the image."
  type        = string
  default     = null

  validation {
    condition     = var.lambda_package == null ? true : fileexists(var.lambda_package)
    error_message = "lambda_package names no file. `just dist` makes it."
  }
}

variable "settings" {
  description = "Further settings of every worker, by flag name, like { flush-interval = \"30s\" }."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name in keys(var.settings) : can(regex("^[a-z]+(-[a-z0-9]+)*$", name))])
    error_message = "A setting is named like its flag without the dashes in front, as in flush-interval."
  }

  validation {
    condition = length(setintersection(keys(var.settings), [
      "store", "retention", "compact-queue", "rollup-queue", "glue-database", "athena-workgroup", "roles", "engine", "http", "grpc", "log-format",
    ])) == 0
    error_message = "The module itself sets store, retention, the queues, the database, the workgroup, roles, engine, http, grpc and log-format."
  }
}

variable "canary" {
  description = "Runs the canary and its alarms. secret_arn is a Secrets Manager secret that holds what `spanlake tenant add` printed; kms_key_arn is its key, if it has its own."
  type        = object({ secret_arn = string, kms_key_arn = optional(string) })
  default     = null

  validation {
    condition     = var.canary == null || can(regex("^arn:[a-z-]+:secretsmanager:[a-z0-9-]+:\\d{12}:secret:[^:]+$", var.canary.secret_arn))
    error_message = "canary.secret_arn must be the full ARN of a Secrets Manager secret."
  }
}

# Queries

variable "engine" {
  description = "Where the gateway scans: embedded, athena, or auto to choose by the size of the scan."
  type        = string
  default     = "auto"
  nullable    = false

  validation {
    condition     = contains(["auto", "athena", "embedded"], var.engine)
    error_message = "engine must be auto, athena or embedded."
  }
}

variable "athena_tenants" {
  description = "Tenants whose people get an Athena workgroup, saved queries and a policy limited to that tenant."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for tenant in var.athena_tenants : can(regex("^[a-z0-9][a-z0-9_-]{0,62}$", tenant))])
    error_message = "A tenant's name is 1 to 63 lower-case letters, digits, _ and -, starting with a letter or digit."
  }
}

variable "gateway_scan_limit_gb" {
  description = "The most that one Athena query of the gateway may scan. Athena bills $0.005 a GB."
  type        = number
  default     = 100
  nullable    = false

  validation {
    condition     = var.gateway_scan_limit_gb >= 0.02
    error_message = "gateway_scan_limit_gb must be at least 0.02."
  }
}

variable "people_scan_limit_gb" {
  description = "The most that one Athena query of a person may scan."
  type        = number
  default     = 100
  nullable    = false

  validation {
    condition     = var.people_scan_limit_gb >= 0.02
    error_message = "people_scan_limit_gb must be at least 0.02."
  }
}
