"""Names each request, and the permissions that AWS would ask of its caller."""

from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

from lab import ACCOUNT, REGION
from lab.wire import Request


@dataclass(frozen=True)
class Need:
    """One permission: an IAM action on an ARN, with the condition keys that the request sets."""

    action: str
    resource: str
    context: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    caller: str  # the access key
    operation: str  # like s3:ListObjectsV2
    needs: list[Need]
    at: float  # Unix seconds
    status: int = 0  # 0 until there is a reply, and for ever if the connection is dropped

    @property
    def resource(self) -> str:
        return self.needs[0].resource


def arn(service: str, resource: str) -> str:
    return f"arn:aws:s3:::{resource}" if service == "s3" else f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"


def describe(request: Request) -> tuple[str, list[Need]]:
    """The operation and its needs. One that is not known here needs an action that no policy allows."""
    describers = {"s3": _s3, "sqs": _sqs, "glue": _glue}
    if describer := describers.get(request.service):
        operation, needs = describer(request)
    else:
        operation, needs = request.action or request.method, []
    operation = f"{request.service}:{operation}"
    return operation, needs or [Need(f"unknown:{operation}", request.target)]


def _s3(request: Request) -> tuple[str, list[Need]]:
    url = urlsplit(request.target)
    query = {name: values[0] for name, values in parse_qs(url.query, keep_blank_values=True).items()}
    query.pop("x-id", None)
    bucket, _, key = unquote(url.path).lstrip("/").partition("/")
    if key:
        return _s3_object(request, arn("s3", f"{bucket}/{key}"), query)
    if request.method == "POST" and "delete" in query:
        keys = ElementTree.fromstring(request.body).iterfind("{*}Object/{*}Key")
        return "DeleteObjects", [Need("s3:DeleteObject", arn("s3", f"{bucket}/{key.text}")) for key in keys]
    if request.method == "HEAD":
        return "HeadBucket", [Need("s3:ListBucket", arn("s3", bucket))]
    if request.method == "GET" and "location" in query:
        return "GetBucketLocation", [Need("s3:GetBucketLocation", arn("s3", bucket))]
    if request.method == "GET" and "list-type" in query:
        return "ListObjectsV2", [Need("s3:ListBucket", arn("s3", bucket), {"s3:prefix": query.get("prefix", "")})]
    return request.method, []


def _s3_object(request: Request, resource: str, query: dict[str, str]) -> tuple[str, list[Need]]:
    read, write = Need("s3:GetObject", resource), Need("s3:PutObject", resource)
    # S3 tells whether an ETag matches only to a caller that may read the object.
    writing = [write, read] if "if-match" in request.headers else [write]
    if source := request.headers.get("x-amz-copy-source"):
        # As if the source had tags and annotations, which others may give it.
        parts = ["Tagging"] + ["Annotation"] * (request.headers.get("x-amz-object-annotation-directive") != "EXCLUDE")
        writing += [Need(f"s3:GetObject{part}", arn("s3", unquote(source).lstrip("/"))) for part in ["", *parts]]
        writing += [Need(f"s3:PutObject{part}", resource) for part in parts]
    operations = {
        ("GET",): ("GetObject", [read]),
        ("HEAD",): ("HeadObject", [read]),
        ("PUT",): ("CopyObject" if source else "PutObject", writing),
        ("DELETE",): ("DeleteObject", [Need("s3:DeleteObject", resource)]),
        ("POST", "uploads"): ("CreateMultipartUpload", writing),
        ("PUT", "partNumber", "uploadId"): ("UploadPart", writing),
        ("POST", "uploadId"): ("CompleteMultipartUpload", writing),
        ("DELETE", "uploadId"): ("AbortMultipartUpload", [Need("s3:AbortMultipartUpload", resource)]),
    }
    return operations.get((request.method, *sorted(query)), (request.method, []))


def _sqs(request: Request) -> tuple[str, list[Need]]:
    if not request.action:
        return request.method, []
    queue = request.json.get("QueueUrl", request.json.get("QueueName", "")).rpartition("/")[2]
    return request.action, [Need(f"sqs:{request.action.removesuffix('Batch')}", arn("sqs", queue))]


def _glue(request: Request) -> tuple[str, list[Need]]:
    """Glue wants the permission on the resource and on each of its ancestors."""
    body = request.json
    names = [body[key] for key in ("DatabaseName", "TableName", "Name") if key in body][:2]
    resources = ["catalog"]
    if names:
        resources.insert(0, f"database/{names[0]}")
    if len(names) == 2:
        resources.insert(0, f"table/{names[0]}/{names[1]}")
    return request.action, [Need(f"glue:{request.action}", arn("glue", resource)) for resource in resources]
