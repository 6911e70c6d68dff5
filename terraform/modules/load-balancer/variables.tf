variable "name" {
  description = "The load balancer's name, and the start of its target groups' names."
  type        = string
}

variable "vpc_id" {
  description = "The VPC."
  type        = string
}

variable "subnet_ids" {
  description = "Subnets in at least two zones; public ones unless the load balancer is internal."
  type        = list(string)
}

variable "internal" {
  description = "Whether the load balancer has only private addresses."
  type        = bool
  default     = true
}

variable "certificate_arn" {
  description = "The ACM certificate to serve."
  type        = string
}

variable "allowed_cidrs" {
  description = "IPv4 ranges that may connect, each under a name."
  type        = map(string)
  default     = {}
}

variable "allowed_security_groups" {
  description = "The ids of security groups that may connect, each under a name of your choice."
  type        = map(string)
  default     = {}
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}
