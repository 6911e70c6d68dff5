variable "name" {
  description = "The queue's name."
  type        = string
}

variable "visibility_seconds" {
  description = "How long a received message stays hidden. Workers on ECS set their own lease; Lambda goes by this."
  type        = number
  default     = 120
  nullable    = false
}

variable "kms_key_arn" {
  description = "The KMS key to encrypt with. Without one, AWS manages the keys."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}
