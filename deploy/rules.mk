.PHONY: deploy-lint image-files image-test

chart := deploy/helm/picnicd

deploy-lint:
	$(call need,hadolint docker-compose helm kubernetes-validate promtool systemd-analyze)
	hadolint deploy/Dockerfile
	docker-compose --file deploy/compose/compose.yaml --profile setup config --quiet
	promtool check config --syntax-only deploy/compose/prometheus.yaml
	mkdir -p target/tmp/unit/picnicd.service.d
	for values in $(chart)/values.yaml $(chart)/ci/everything-values.yaml; do \
	  helm lint --quiet --strict --kube-version 1.33 --values $$values $(chart); \
	  helm template signer --kube-version 1.33 --values $$values $(chart) >target/tmp/manifests.yaml; \
	  kubernetes-validate --strict --kubernetes-version 1.33 target/tmp/manifests.yaml; \
	done
	sed 's|/usr/local/bin/picnicd|/bin/true|' deploy/systemd/picnicd.service >target/tmp/unit/picnicd.service
	cp deploy/systemd/card.conf target/tmp/unit/picnicd.service.d
	systemd-analyze verify --recursive-errors=no target/tmp/unit/picnicd.service
	systemd-analyze security --offline=true --threshold=15 deploy/systemd/picnicd.service | tail -1

image-files: build
	rm -rf target/image
	deploy/assemble-image target/release target/image

image-test: image-files
	$(call need,buildah)
	deploy/test-image
