package ndbridge.internal.s3

import java.net.URI

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.table.TextOptions
import software.amazon.awssdk.auth.credentials._
import software.amazon.awssdk.awscore.retry.AwsRetryStrategy
import software.amazon.awssdk.core.checksums._
import software.amazon.awssdk.core.client.config.ClientOverrideConfiguration
import software.amazon.awssdk.http.urlconnection.UrlConnectionHttpClient
import software.amazon.awssdk.regions.Region
import software.amazon.awssdk.regions.providers.DefaultAwsRegionProviderChain
import software.amazon.awssdk.services.s3.{S3Client, S3Configuration}

/** Storage options under Python's names. The SDK finds whatever they leave open. */
final class S3Options(options: Map[String, String]) extends TextOptions {
  private val Keys = Seq("access_key_id", "secret_access_key", "session_token")
  private val Others =
    "endpoint region profile skip_signature retry_seconds virtual_hosted_style_request".split(" ")
  for (key <- options.keySet -- Keys -- Others)
    invalid(s"there is no storage option ${quoted(key)}; the options are ${listed(Keys ++ Others)}")
  for ((key, value) <- options if value == null || value.trim.isEmpty)
    invalid(s"the storage option $key is empty")

  val retrySeconds: Long = number("retry_seconds").getOrElse(120)
  checkRange("retry_seconds", retrySeconds, 0, Int.MaxValue.toLong)

  def text(key: String): Option[String] = options.get(key)

  def withoutSecrets(message: String): String =
    Keys.flatMap(text).foldLeft(message)(_.replace(_, "***"))

  def client(): S3Client = {
    // `Requests` retries, since the SDK cannot once an answer is cut short.
    val overrides = ClientOverrideConfiguration.builder.retryStrategy(AwsRetryStrategy.doNotRetry)
    text("profile").foreach(overrides.defaultProfileName)
    // Not every store takes chunks, and this HTTP client cannot read a refusal of `Expect`.
    val plain = S3Configuration.builder.chunkedEncodingEnabled(false).expectContinueEnabled(false)
    val builder = S3Client.builder
      .serviceConfiguration(plain.build())
      .httpClientBuilder(UrlConnectionHttpClient.builder)
      .overrideConfiguration(overrides.build())
      .forcePathStyle(!flag("virtual_hosted_style_request").contains(true))
      .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
      .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED) // we have our own
    credentials.foreach(builder.credentialsProvider(_))
    endpoint.foreach(builder.endpointOverride)
    builder.region(region).build()
  }

  private def endpoint: Option[URI] = text("endpoint").map { url =>
    Try(new URI(url)).toOption
      .filter(uri => Set("http", "https")(uri.getScheme) && uri.getHost != null)
      .filter(uri => uri.getUserInfo == null && uri.getQuery == null)
      .getOrElse(invalid("the endpoint must be an http or https URL with no password or query"))
  }

  private def region: Region = text("region").map(Region.of).getOrElse {
    val chain = DefaultAwsRegionProviderChain.builder
    text("profile").foreach(chain.profileName)
    Try(chain.build().getRegion).getOrElse(Region.US_EAST_1)
  }

  private def credentials: Option[AwsCredentialsProvider] = {
    val keys = Keys.map(text) match {
      case Seq(None, None, None) => None
      case Seq(Some(id), Some(secret), token) =>
        Some(token.fold[AwsCredentials](AwsBasicCredentials.create(id, secret)) {
          AwsSessionCredentials.create(id, secret, _)
        })
      case _ => invalid("give both access_key_id and secret_access_key")
    }
    if (!flag("skip_signature").contains(true))
      keys
        .map[AwsCredentialsProvider](StaticCredentialsProvider.create)
        .orElse(text("profile").map(ProfileCredentialsProvider.create(_)))
    else if (keys.isEmpty) Some(AnonymousCredentialsProvider.create)
    else invalid("skip_signature sends no keys, so give none")
  }
}
