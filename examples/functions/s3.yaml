# Needs toolrelay[aws], the secrets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the variables S3_REGION and
# S3_BUCKET_URL, as in https://my-bucket.s3.eu-west-1.amazonaws.com.
api: s3
baseUrl: "{{bucket}}"
auth:
  type: sigv4
  accessKey: "{{accessKey}}"
  secretKey: "{{secretKey}}"
  region: "{{region}}"
  service: s3
parameters:
  - {name: bucket, type: string, env: S3_BUCKET_URL}
  - {name: region, type: string, env: S3_REGION}
  - {name: accessKey, type: string, secret: AWS_ACCESS_KEY_ID}
  - {name: secretKey, type: string, secret: AWS_SECRET_ACCESS_KEY}
  - {name: path, type: string, required: true, allowSlash: true, description: "Such as reports/march.pdf"}
isActive: true

functions:
  - name: listFiles
    description: List the files in the bucket
    method: GET
    endpoint: /?list-type=2&max-keys=100&prefix={{prefix}}&continuation-token={{page}}
    response: {format: xml}
    pagination:
      type: cursor
      # In XML, a list of one looks like no list. The brackets make it one.
      items: "[ListBucketResult.Contents][].{path: Key, bytes: Size}"
      next: ListBucketResult.NextContinuationToken
      parameter: page
    parameters:
      - {name: prefix, type: string, description: How their paths start}
      - {name: page, type: string, description: "The `next` of an earlier result, to go on from there"}

  - name: readFile
    description: Read a file from the bucket
    method: GET
    endpoint: /{{path}}

  - name: writeFile
    description: Write a file to the bucket, in the place of any at that path
    method: PUT
    endpoint: /{{path}}
    body: "{{content}}"
    parameters:
      - {name: content, type: string, required: true, file: true, description: "Its bytes, in base64"}
