# What each worker may do. The lab holds every call that a worker makes against these policies.

data "aws_region" "current" {}

locals {
  manifests = ["manifests/*", "lists/*"]
  spans     = ["raw/*", "compacted/*"]
  derived   = ["rollups/*", "edges/*", "day-rollups/*", "day-edges/*", "index/*"]

  # No worker can change tenants.json or delete a manifest.
  access = {
    ingest = {
      read    = concat(local.manifests, ["tenants.json", "journal/*"])
      write   = concat(local.manifests, ["journal/*", "raw/*"])
      delete  = ["journal/*"]
      send    = ["compact"]
      consume = []
    }
    compact = {
      read    = concat(local.manifests, local.spans, local.derived, ["tenants.json", "journal/*"])
      write   = concat(local.manifests, local.spans)
      delete  = concat(local.spans, local.derived, ["lists/*", "journal/*"])
      send    = ["compact", "rollup"]
      consume = ["compact"]
    }
    rollup = {
      read    = concat(local.manifests, local.derived, ["tenants.json", "compacted/*"])
      write   = concat(local.manifests, local.derived)
      delete  = []
      send    = ["rollup"]
      consume = ["rollup"]
    }
    gateway = {
      read    = concat(local.manifests, local.spans, local.derived, ["tenants.json"])
      write   = []
      delete  = []
      send    = []
      consume = []
    }
  }

  lake = module.storage.lake.arn

  grants = {
    for worker, may in local.access : worker => {
      # With a condition on the prefix, S3 would answer 403 instead of 404 for a missing key.
      ListTheLake = { Action = ["s3:ListBucket"], Resource = [local.lake] }
      Read        = { Action = ["s3:GetObject"], Resource = [for keys in may.read : "${local.lake}/${keys}"] }
      Write       = { Action = ["s3:PutObject"], Resource = [for keys in may.write : "${local.lake}/${keys}"] }
      Delete      = { Action = ["s3:DeleteObject"], Resource = [for keys in may.delete : "${local.lake}/${keys}"] }
      Send        = { Action = ["sqs:SendMessage"], Resource = [for queue in may.send : module.queue[queue].arn] }
      Consume = {
        Action   = ["sqs:ChangeMessageVisibility", "sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"]
        Resource = [for queue in may.consume : module.queue[queue].arn]
      }
    }
  }

  athena_statements = concat(module.gateway_workgroup.query_statements, [
    {
      Sid      = "ReadTableDefinitions"
      Effect   = "Allow"
      Action   = ["glue:GetDatabase", "glue:GetPartition", "glue:GetPartitions", "glue:GetTable"]
      Resource = module.catalog.arns
    },
    { Sid = "FindTheLake", Effect = "Allow", Action = ["s3:GetBucketLocation"], Resource = [local.lake] },
  ])

  key_statements = [
    for key in compact([var.kms_key_arn]) : {
      Sid      = "UseTheKey"
      Effect   = "Allow"
      Action   = ["kms:Decrypt", "kms:GenerateDataKey"]
      Resource = [key]
      Condition = {
        StringEquals = {
          "kms:ViaService" = [for service in ["athena", "s3", "sqs"] : "${service}.${data.aws_region.current.region}.amazonaws.com"]
        }
      }
    }
  ]

  # A copy takes along the tags that a scanner, such as GuardDuty's, has put on a raw file, and is denied without these.
  copy_statements = [
    { Sid = "ReadTags", Effect = "Allow", Action = ["s3:GetObjectTagging"], Resource = ["${local.lake}/raw/*"] },
    { Sid = "CopyTags", Effect = "Allow", Action = ["s3:PutObjectTagging"], Resource = ["${local.lake}/compacted/*"] },
  ]

  worker_statements = {
    for worker, grants in local.grants : worker => concat(
      [for sid, grant in grants : merge({ Sid = sid, Effect = "Allow" }, grant) if length(grant.Resource) > 0],
      [for statement in local.copy_statements : statement if worker == "compact"],
      [for statement in local.athena_statements : statement if worker == "gateway"],
      local.key_statements,
    )
  }
}
