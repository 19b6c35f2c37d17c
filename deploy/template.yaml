AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: unstick, the GitHub App that finishes Kubernetes deletions

Parameters:
  AppId:
    Type: String
    AllowedPattern: "[0-9]+"
    Description: The App ID on the GitHub App's settings page
  SecretPrefix:
    Type: String
    Default: unstick
    AllowedPattern: "[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)*"
    Description: The secrets are PREFIX/webhook-secret, PREFIX/private-key, PREFIX/config and any others under PREFIX/
  GitHubApiUrl:
    Type: String
    Default: https://api.github.com
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: For private clusters, subnets that reach them and, through a NAT gateway, GitHub and AWS
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Required with SubnetIds
  AssumableRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The roles that EKS kubeconfigs name with --role-arn
  RendererLayerArn:
    Type: String
    Default: ""
    Description: A layer with bin/helm and bin/kustomize for arm64, with which a pull request is rendered
  ScanSchedule:
    Type: String
    Default: cron(17 6 * * ? *)
    AllowedPattern: "none|(cron|rate)\\(.+\\)"
    Description: When every cluster is scanned, as an EventBridge expression such as rate(6 hours), or none

Conditions:
  Scans: !Not [!Equals [!Ref ScanSchedule, none]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  Renders: !Not [!Equals [!Ref RendererLayerArn, ""]]
  AssumesRoles: !Not [!Equals [!Join ["", !Ref AssumableRoleArns], ""]]

# CodeUri is not global, because `aws cloudformation package` would ignore it and upload this directory instead.
Globals:
  Function:
    Runtime: nodejs24.x
    Architectures: [arm64]
    Environment:
      Variables:
        UNSTICK_SECRET_PREFIX: !Ref SecretPrefix

Resources:
  # Open to the internet, so it can read the webhook secret and start the worker, and nothing else.
  Receiver:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../dist
      Handler: receiver.handler
      Role: !GetAtt ReceiverRole.Arn
      # Lambda shares out processor time by memory, and a cold start needs it.
      MemorySize: 1024
      Timeout: 10
      LoggingConfig:
        LogGroup: !Ref ReceiverLogs
      Environment:
        Variables:
          UNSTICK_WORKER: !Ref Worker

  # GitHub cannot sign for IAM. The receiver checks GitHub's own signature instead.
  ReceiverUrl:
    Type: AWS::Lambda::Url
    Properties:
      TargetFunctionArn: !GetAtt Receiver.Arn
      AuthType: NONE
  ReceiverUrlPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Receiver
      Principal: "*"
      Action: lambda:InvokeFunctionUrl
      FunctionUrlAuthType: NONE
  ReceiverInvokePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Receiver
      Principal: "*"
      Action: lambda:InvokeFunction
      InvokedViaFunctionUrl: true

  ReceiverRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: receiver
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretPrefix}/webhook-secret-??????
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Worker.Arn
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ReceiverLogs.Arn

  Worker:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../dist
      Handler: worker.handler
      Role: !GetAtt WorkerRole.Arn
      Layers: !If [Renders, [!Ref RendererLayerArn], !Ref "AWS::NoValue"]
      # One whole processor.
      MemorySize: 1769
      Timeout: 900
      # An approval must not start a run long after it was given. People approve again instead.
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 300
      VpcConfig: !If
        - InVpc
        - { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }
        - !Ref AWS::NoValue
      LoggingConfig:
        LogGroup: !Ref WorkerLogs
      Environment:
        Variables:
          APP_ID: !Ref AppId
          GITHUB_API_URL: !Ref GitHubApiUrl

  # The scheduled scan. It has the worker's role, so clusters see one identity, and the receiver cannot start it.
  Scanner:
    Type: AWS::Serverless::Function
    Condition: Scans
    Properties:
      CodeUri: ../dist
      Handler: worker.scan
      Role: !GetAtt WorkerRole.Arn
      # It holds the metadata of every cluster at once.
      MemorySize: 3008
      Timeout: 900
      # A cluster that is down fails the invocation, and the others need no second scan for that.
      EventInvokeConfig:
        MaximumRetryAttempts: 0
      Events:
        Schedule:
          Type: Schedule
          Properties:
            Schedule: !Ref ScanSchedule
      VpcConfig: !If
        - InVpc
        - { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }
        - !Ref AWS::NoValue
      LoggingConfig:
        LogGroup: !Ref WorkerLogs
      Environment:
        Variables:
          APP_ID: !Ref AppId
          GITHUB_API_URL: !Ref GitHubApiUrl

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns:
        - !If
          - InVpc
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretPrefix}/*
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt WorkerLogs.Arn
              - !If
                - AssumesRoles
                - { Effect: Allow, Action: "sts:AssumeRole", Resource: !Ref AssumableRoleArns }
                - !Ref AWS::NoValue

  ReceiverLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30
  WorkerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 90

Outputs:
  WebhookUrl:
    Description: The App's webhook URL
    Value: !GetAtt ReceiverUrl.FunctionUrl
  WorkerRoleArn:
    Description: The identity that an EKS cluster sees
    Value: !GetAtt WorkerRole.Arn
