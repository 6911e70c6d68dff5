# The root module's required inputs. Every test file starts from these.

retention_days     = 30
image              = "123456789012.dkr.ecr.ap-southeast-7.amazonaws.com/spanlake:1"
vpc_id             = "vpc-01"
private_subnet_ids = ["subnet-01", "subnet-02"]
domain_name        = "traces.example.com"
certificate_arn    = "arn:aws:acm:ap-southeast-7:123456789012:certificate/1"
allowed_cidrs      = { vpc = "10.0.0.0/16" }
