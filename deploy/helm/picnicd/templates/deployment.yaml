{{- $resources := deepCopy .Values.resources }}
{{- $env := dict
  "PICNICD_DATABASE_URL" .Values.databaseUrl
  "PICNICD_DATABASE_PASSWORD_FILE" "/etc/picnicd/database-password"
  "PICNICD_SEAL_KEY_FILE" "/etc/picnicd/seal.key"
  "PICNICD_TLS_CERTIFICATE" "/etc/picnicd/server.pem"
  "PICNICD_TLS_CLIENT_CA" "/etc/picnicd/ca.pem" }}
{{- if .Values.crl.enabled }}
{{- $_ := set $env "PICNICD_CRL_LISTEN" "0.0.0.0:8080" }}
{{- end }}
{{- if .Values.acme.enabled }}
{{- $_ := set $env "PICNICD_HTTPS_LISTEN" "0.0.0.0:8443" }}
{{- end }}
{{- if .Values.fpga.enabled }}
{{- $_ := set $env "PICNICD_CARD" (join "," .Values.fpga.cards) }}
{{- $resources = merge $resources (dict "limits" (dict .Values.fpga.resource (len .Values.fpga.cards))) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "picnicd.name" . }}
  labels: {{- include "picnicd.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A new pod can get a card only once an old one has let go of it.
    rollingUpdate:
      maxSurge: {{ .Values.fpga.enabled | ternary 0 1 }}
      maxUnavailable: {{ .Values.fpga.enabled | ternary 1 0 }}
  selector:
    matchLabels: {{- include "picnicd.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "picnicd.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named picnicd would otherwise set PICNICD_ variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "picnicd.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        supplementalGroups: {{- toYaml .Values.fpga.groups | nindent 10 }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: picnicd
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- if not (hasKey .Values.env "PICNICD_WORKERS") }}
            - name: PICNICD_WORKERS
              valueFrom:
                resourceFieldRef:
                  resource: requests.cpu
            {{- end }}
            {{- range $name, $value := mergeOverwrite $env .Values.env }}
            - name: {{ $name }}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: metrics, containerPort: 9464 }
            {{- if .Values.crl.enabled }}
            - { name: crl, containerPort: 8080 }
            {{- end }}
            {{- if .Values.acme.enabled }}
            - { name: acme, containerPort: 8443 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          lifecycle:
            # Until the Service has stopped sending it connections.
            preStop:
              sleep: { seconds: 5 }
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: secret, mountPath: /etc/picnicd, readOnly: true }
      volumes:
        - name: secret
          secret:
            secretName: {{ .Values.secretName }}
            defaultMode: 288 # 0440
