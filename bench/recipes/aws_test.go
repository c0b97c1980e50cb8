package recipes_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func withBide(cfg aws.Config, policy *bide.Policy) aws.Config {
	retrier := &bide.Retrier[middleware.FinalizeOutput]{Policy: policy, Gate: new(gate.Gate)}
	step := middleware.FinalizeMiddlewareFunc("bide", func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (out middleware.FinalizeOutput, meta middleware.Metadata, err error) {
		out, err = retrier.Do(ctx, func(ctx context.Context) (middleware.FinalizeOutput, error) {
			out, meta, err = next.HandleFinalize(ctx, in)
			passing, ok := errors.AsType[*retry.MaxAttemptsError](err)
			switch {
			case !ok || in.Request.(*smithyhttp.Request).RewindStream() != nil:
				return out, bide.Permanent(err)
			case retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool():
				return out, bide.RetryAfter(passing.Err, 0)
			case bide.AttemptNumber(ctx) >= retry.DefaultMaxAttempts:
				return out, bide.Permanent(passing.Err)
			}
			return out, passing.Err
		})
		return out, meta, err
	})
	cfg.RetryMaxAttempts = 1
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error {
		if _, ok := stack.Finalize.Get("Retry"); !ok {
			return nil // it only presigns
		}
		return stack.Finalize.Insert(step, "Retry", middleware.Before)
	})
	return cfg
}

var awsPolicy = must(bide.NewPolicy(bide.MaxFailures(7)))

// awsConfig reads no file and no variable, and asks no service for credentials.
func awsConfig(url string) aws.Config {
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &url, HTTPClient: http.DefaultClient,
		Credentials: credentials.NewStaticCredentialsProvider("id", "secret", ""),
	}
}

func newS3(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true })
}

var (
	bucket, object, upload, table = new("bucket"), new("object"), new("upload"), new("table")

	itemKey = map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "1"}}
)

func awsOperations() []operation {
	skewed := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	xml := func(code string, c class, status int, header ...string) apiError {
		return apiError{fmt.Sprint(status, " ", code), c, reply(status, "<Error><Code>"+code+"</Code></Error>", append(header, "Content-Type", "application/xml")...)}
	}
	s3Errors := []apiError{
		xml("RequestTimeout", refused, 400),
		xml("ExpiredToken", refused, 400),
		xml("InvalidRequest", final, 400),
		xml("AccessDenied", final, 403),
		xml("NoSuchUpload", final, 404),
		xml("InternalError", failed, 500),
		xml("SlowDown", refused, 503),
		xml("ServiceUnavailable", failed, 503),
		xml("RequestTimeTooSkewed", failed, 403, "Date", skewed),
	}
	json := func(code string, c class, status int) apiError {
		return apiError{code, c, reply(status, `{"__type":"com.amazonaws.dynamodb.v20120810#`+code+`"}`, "Content-Type", "application/x-amz-json-1.0")}
	}
	dynamoErrors := []apiError{
		json("ValidationException", final, 400),
		json("ConditionalCheckFailedException", final, 400),
		json("ResourceNotFoundException", final, 400),
		json("ProvisionedThroughputExceededException", refused, 400),
		json("ThrottlingException", refused, 400),
		json("RequestLimitExceeded", refused, 400),
		json("LimitExceededException", refused, 400),
		json("TransactionInProgressException", refused, 400),
		json("InternalServerError", failed, 500),
		json("ServiceUnavailable", failed, 503),
		{"a wrong checksum", failed, reply(http.StatusOK, `{}`, "X-Amz-Crc32", "1")},
	}
	store := sdk[*s3.Client]{
		own:  func(url string) *s3.Client { return newS3(awsConfig(url)) },
		ours: func(url string) *s3.Client { return newS3(withBide(awsConfig(url), awsPolicy)) },
	}
	db := sdk[*dynamodb.Client]{
		own:  func(url string) *dynamodb.Client { return dynamodb.NewFromConfig(awsConfig(url)) },
		ours: func(url string) *dynamodb.Client { return dynamodb.NewFromConfig(withBide(awsConfig(url), awsPolicy)) },
	}
	part := bytes.Repeat([]byte("part"), 5<<20/4)
	completed := reply(http.StatusOK, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>", "Content-Type", "application/xml")
	return []operation{
		store.operation("aws-sdk-go-v2: S3 UploadPart, of 5 MiB", reads, ok(""), s3Errors, func(ctx context.Context, c *s3.Client) error {
			return errorOf(c.UploadPart(ctx, &s3.UploadPartInput{Bucket: bucket, Key: object, UploadId: upload, PartNumber: new(int32(1)), Body: bytes.NewReader(part)}))
		}),
		store.operation("aws-sdk-go-v2: S3 GetObject", reads, ok("content"), s3Errors, func(ctx context.Context, c *s3.Client) error {
			out, err := c.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: object})
			if err != nil {
				return err
			}
			defer out.Body.Close()
			return errorOf(io.ReadAll(out.Body))
		}),
		store.operation("aws-sdk-go-v2: S3 CompleteMultipartUpload", reads, completed, append(s3Errors, xml("InternalError", failed, 200)), func(ctx context.Context, c *s3.Client) error {
			return errorOf(c.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: object, UploadId: upload}))
		}),
		db.operation("aws-sdk-go-v2: DynamoDB GetItem", reads, ok(`{"Item":{}}`), dynamoErrors, func(ctx context.Context, c *dynamodb.Client) error {
			return errorOf(c.GetItem(ctx, &dynamodb.GetItemInput{TableName: table, Key: itemKey}))
		}),
		db.operation("aws-sdk-go-v2: DynamoDB UpdateItem", writes, ok(`{"Attributes":{}}`), dynamoErrors, func(ctx context.Context, c *dynamodb.Client) error {
			return errorOf(c.UpdateItem(ctx, &dynamodb.UpdateItemInput{TableName: table, Key: itemKey}))
		}),
	}
}

func TestAWSSignsAfterTheWait(t *testing.T) {
	checkLongQueue(t, ok(`{}`), freshSignature, func(server *bidetest.MemoryServer) func(context.Context) error {
		cfg := awsConfig(server.URL)
		cfg.HTTPClient = server.Client()
		client := dynamodb.NewFromConfig(withBide(cfg, must(awsPolicy.With(bide.MaxWait(time.Hour)))))
		return func(ctx context.Context) error {
			return errorOf(client.GetItem(ctx, &dynamodb.GetItemInput{TableName: table, Key: itemKey}))
		}
	})
}

func TestAWSKeepsItsErrorsAndStillPresigns(t *testing.T) {
	t.Parallel()
	cfg := withBide(awsConfig(serve(t, bidetest.NewScript(reply(400, `{"__type":"ConditionalCheckFailedException"}`)))), nil)
	_, err := dynamodb.NewFromConfig(cfg).UpdateItem(t.Context(), &dynamodb.UpdateItemInput{TableName: table, Key: itemKey})
	if _, ok := errors.AsType[*types.ConditionalCheckFailedException](err); !ok {
		t.Errorf("got %v", err)
	}
	if _, err := s3.NewPresignClient(newS3(cfg)).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: object}); err != nil {
		t.Error(err)
	}
}
